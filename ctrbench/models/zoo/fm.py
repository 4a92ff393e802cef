import torch
from torch import Tensor, nn

from ctrbench.models.base import Fields, InputShape, Model, ModelConfig
from ctrbench.models.layers.pairs import pooled_products
from ctrbench.models.registry import register


@register("fm")
class FactorisationMachine(Model):
    """Logistic regression plus the inner product of every pair of field vectors."""

    paper = "Rendle, 2010"
    uses_first_order = True
    min_fields = 2

    def __init__(self, shape: InputShape, config: ModelConfig) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, fields: Fields) -> Tensor:
        return self.bias + fields.first_order + pooled_products(fields.vectors).sum(1)
