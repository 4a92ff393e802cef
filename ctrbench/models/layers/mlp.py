"""The multi-layer perceptron that ends most models."""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from ctrbench.models.base import Fields, ModelConfig, Sizes
from ctrbench.models.layers.firing import firing_mlp
from ctrbench.models.layers.fused import is_fusable

Rate = Annotated[float, Field(ge=0, lt=1)]


class MLPConfig(ModelConfig):
    hidden: Sizes = (256, 256, 256, 256)
    dropout: Rate = 0.0
    batch_norm: bool = False


class MLP(nn.Module):
    """z_{l+1} = dropout(relu(norm(z_l W_l + b_l))), then one output: (batch, inputs) -> (batch,).

    Weights are (inputs, outputs), and start as `nn.Linear`'s do.
    """

    def __init__(self, inputs: int, config: MLPConfig) -> None:
        super().__init__()
        sizes = list(pairwise((inputs, *config.hidden, 1)))
        self.weights = nn.ParameterList(torch.empty(a, b).uniform_(-1, 1) * a**-0.5 for a, b in sizes)
        self.biases = nn.ParameterList(torch.empty(b).uniform_(-1, 1) * a**-0.5 for a, b in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(size) for size in config.hidden if config.batch_norm)
        self.dropout = config.dropout

    def forward(self, *parts: Tensor | Fields) -> Tensor:
        """The input is the parts side by side. `Fields` stands for its vectors, joined end to end."""
        weights, biases = list(self.weights.parameters()), list(self.biases.parameters())
        dropout = self.dropout if self.training else 0.0
        if is_fusable(weights[0]) and not self.norms:
            return firing_mlp(parts, weights, biases, dropout)
        z = torch.cat([part if isinstance(part, Tensor) else part.vectors.flatten(1) for part in parts], dim=1)
        for layer, (weight, bias) in enumerate(zip(weights[:-1], biases, strict=False)):
            z = torch.addmm(bias, z, weight)
            z = nn.functional.dropout((self.norms[layer](z) if self.norms else z).relu(), dropout, dropout > 0)
        return torch.addmm(biases[-1], z, weights[-1]).squeeze(1)
