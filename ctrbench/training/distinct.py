"""A batch's fields on a CPU, computed from its distinct table rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctrbench.kernels import bags
from ctrbench.kernels.lanes import width

_TABLE = torch.zeros(0, requires_grad=True)  # stands for the table in autograd's graph


@dataclass
class DistinctFields:
    """`Fields` whose backward pass adds up in `gradient`. `kernels.table` explains the arrays."""

    starts: np.ndarray
    embed: int
    places: np.ndarray
    weights: np.ndarray
    distinct: np.ndarray
    ends: np.ndarray
    rows: np.ndarray
    gradient: np.ndarray

    @cached_property
    def firsts(self) -> np.ndarray:
        return self.starts[:-1] * len(self.weights)

    @cached_property
    def vectors(self) -> Tensor:
        return _Bags.apply(_TABLE, self.plain(), 0, self.embed, np.arange(len(self.ends)))

    @cached_property
    def first_order(self) -> Tensor:
        return _Bags.apply(_TABLE, self.plain(), self.embed, 1, np.zeros_like(self.ends)).view(-1)

    def project(self, weight: Tensor) -> Tensor:
        return self.vectors.flatten(1) @ weight

    def plain(self):
        return self.starts, self.places, self.weights, self.rows, self.gradient

    def squared_gradient_norm(self) -> float:
        parts = (self.gradient[first:end] for first, end in zip(self.firsts, self.ends, strict=True))
        return sum(float(np.einsum("ij,ij->", part, part)) for part in parts)


class _Bags(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _: Tensor, arrays, column: int, count: int, targets: np.ndarray) -> Tensor:
        starts, places, weights, rows, gradient = arrays
        out = torch.empty(len(weights), targets[-1] + 1, count)
        bags.forward(width(count), starts, targets, places, weights, rows, column, out.numpy())
        ctx.arguments = width(count), torch.get_num_threads(), starts, targets, places, weights, gradient, column
        return out

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, ...]:
        bags.backward(*ctx.arguments, upstream[0].contiguous().numpy())
        return (None,) * 5
