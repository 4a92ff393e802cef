from torch import Tensor

from ctrbench.models.base import Fields, InputShape, Model
from ctrbench.models.layers.mlp import MLP, MLPConfig
from ctrbench.models.layers.pairs import pooled_products
from ctrbench.models.registry import register


@register("nfm")
class NFM(Model):
    """Logistic regression plus an MLP over the summed element-wise products of all pairs."""

    paper = "He and Chua, 2017"
    Config = MLPConfig
    uses_first_order = True
    min_fields = 2

    def __init__(self, shape: InputShape, config: MLPConfig) -> None:
        super().__init__()
        self.mlp = MLP(shape.embed, config)

    def forward(self, fields: Fields) -> Tensor:
        return fields.first_order + self.mlp(pooled_products(fields.vectors))
