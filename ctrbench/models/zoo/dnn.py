from torch import Tensor

from ctrbench.models.base import Fields, InputShape, Model
from ctrbench.models.layers.mlp import MLP, MLPConfig
from ctrbench.models.registry import register


@register("dnn")
class DNN(Model):
    """An MLP over the field vectors, joined end to end."""

    paper = "Zhang et al., 2016"
    Config = MLPConfig

    def __init__(self, shape: InputShape, config: MLPConfig) -> None:
        super().__init__()
        self.mlp = MLP(shape.flat, config)

    def forward(self, fields: Fields) -> Tensor:
        return self.mlp(fields)
