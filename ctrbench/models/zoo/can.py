from torch import Tensor, nn

from ctrbench.models.base import Fields, InputShape, Model
from ctrbench.models.layers.mlp import MLP, MLPConfig
from ctrbench.models.registry import register


@register("can")
class CAN(Model):
    """Global attention over the fields, summed, then an MLP."""

    paper = "Cai et al., 2022"
    Config = MLPConfig

    def __init__(self, shape: InputShape, config: MLPConfig) -> None:
        super().__init__()
        self.bilinear = nn.Linear(shape.embed, shape.embed, bias=False)
        self.mlp = MLP(shape.embed, config)

    def attention(self, fields: Fields) -> Tensor:
        e = fields.vectors
        return (self.bilinear(e) @ e.mT).softmax(dim=2)  # Eq. 2

    def forward(self, fields: Fields) -> Tensor:
        received = self.attention(fields).sum(dim=1, keepdim=True)
        z = (received @ fields.vectors).squeeze(1)  # Eq. 3 and 4, with the two sums swapped
        return self.mlp(z)  # Eq. 5 and 6
