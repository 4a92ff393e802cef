from torch import Tensor, nn

from ctrbench.models.base import Fields, InputShape, Model, ModelConfig, Sizes
from ctrbench.models.layers.cin import CompressedInteractions
from ctrbench.models.registry import register


@register("cin")
class CIN(Model):
    """xDeepFM's compressed interaction network alone."""

    paper = "Lian et al., 2018"

    class Config(ModelConfig):
        maps: Sizes = (32, 32, 32)

    def __init__(self, shape: InputShape, config: Config) -> None:
        super().__init__()
        self.cin = CompressedInteractions(shape.fields, config.maps)
        self.output = nn.Linear(sum(config.maps), 1)

    def forward(self, fields: Fields) -> Tensor:
        return self.output(self.cin(fields.vectors)).squeeze(1)  # Eq. 8
