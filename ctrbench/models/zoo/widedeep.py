from torch import Tensor

from ctrbench.models.base import Fields, InputShape, Model
from ctrbench.models.layers.mlp import MLP, MLPConfig
from ctrbench.models.registry import register


@register("widedeep")
class WideAndDeep(Model):
    """Logistic regression beside an MLP, with no hand-made crosses."""

    paper = "Cheng et al., 2016"
    Config = MLPConfig
    uses_first_order = True

    def __init__(self, shape: InputShape, config: MLPConfig) -> None:
        super().__init__()
        self.mlp = MLP(shape.flat, config)

    def forward(self, fields: Fields) -> Tensor:
        return fields.first_order + self.mlp(fields)
