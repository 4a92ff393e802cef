"""The multi-layer perceptron that ends most models."""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from ctrbench.models.base import Fields, ModelConfig, Sizes

Rate = Annotated[float, Field(ge=0, lt=1)]


class MLPConfig(ModelConfig):
    hidden: Sizes = (256, 256, 256, 256)
    dropout: Rate = 0.0
    batch_norm: bool = False


class Dense(nn.Module):
    """`x @ weight + bias`, started as `nn.Linear` is. The weight is (inputs, outputs), so an input's part is one row."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.weight)


class MLP(nn.Module):
    """ReLU layers, then one output: (batch, inputs) -> (batch,)."""

    def __init__(self, inputs: int, config: MLPConfig) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(*sizes) for sizes in pairwise((inputs, *config.hidden, 1)))

    def forward(self, x: Tensor | Fields) -> Tensor:
        if not isinstance(x, Tensor):
            x = x.vectors.flatten(1)
        self.live = []
        for layer in self.layers[:-1]:
            x = layer(x).relu_()
            if getattr(self, "watch", 0):
                self.live.append(
                    (
                        int((x.amax(0) > 0).sum()),
                        int((layer.weight.abs().amax(0) > 0).sum()),
                        round(float((x > 0).float().mean()), 2),
                    )
                )
        return self.layers[-1](x).squeeze(1)
