import torch
from torch import Tensor, nn

from ctrbench.models.base import Fields, InputShape, Model, ModelConfig
from ctrbench.models.registry import register


@register("lr")
class LogisticRegression(Model):
    """One weight per id, and a bias."""

    paper = "Richardson et al., 2007"
    uses_vectors = False
    uses_first_order = True

    def __init__(self, shape: InputShape, config: ModelConfig) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1))

    def forward(self, fields: Fields) -> Tensor:
        return self.bias + fields.first_order
