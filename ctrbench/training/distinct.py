"""A batch's fields on a CPU, computed from its distinct table rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ctrbench.kernels import bags, projection
from ctrbench.kernels.lanes import width
from ctrbench.kernels.matrices import padded
from ctrbench.models.layers.fused import arrays, scratch

_TABLE = torch.zeros(0, requires_grad=True)  # stands for the table in autograd's graph


@dataclass
class Distinct:
    """A batch's distinct rows. `kernels.table` explains the arrays."""

    order: np.ndarray
    starts: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray
    places: np.ndarray
    weights: np.ndarray
    distinct: np.ndarray
    rows: np.ndarray
    peaks: np.ndarray
    gradient: np.ndarray

    def squared_gradient_norm(self) -> float:
        parts = (self.gradient[first:end] for first, end in zip(self.firsts, self.ends, strict=True))
        return sum(float(np.einsum("ij,ij->", part, part)) for part in parts)


@dataclass
class DistinctFields:
    """`Fields` whose backward pass adds up in `batch.gradient`."""

    batch: Distinct
    embed: int

    @cached_property
    def vectors(self) -> Tensor:
        return _Bags.apply(_TABLE, self.batch, 0, self.embed, np.arange(len(self.batch.ends)))

    @cached_property
    def first_order(self) -> Tensor:
        return _Bags.apply(_TABLE, self.batch, self.embed, 1, np.zeros_like(self.batch.ends)).view(-1)

    @property
    def reach(self) -> np.ndarray:
        starts, weights = self.batch.starts, self.batch.weights
        most = (starts[1:] - starts[:-1]).astype(np.float32) * max(weights.max(), -weights.min())
        return (self.batch.peaks[:, : self.embed] * most[:, None]).ravel()

    def project(self, weight: Tensor) -> Tensor:
        outputs = weight.shape[1]
        if lacking := padded(outputs) - outputs:
            return self.project(nn.functional.pad(weight, (0, lacking)))[:, :outputs]
        return _Projection.apply(_TABLE, weight, self.batch)


class _Bags(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _: Tensor, batch: Distinct, column: int, count: int, targets: np.ndarray) -> Tensor:
        out = torch.empty(len(batch.weights), int(targets[-1]) + 1, count)
        ctx.batch, ctx.shared = batch, (width(count), batch.starts, targets, batch.places, batch.weights, column)
        bags.forward(*ctx.shared, batch.rows, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, ...]:
        bags.backward(*ctx.shared, torch.get_num_threads(), ctx.batch.gradient, *arrays(*upstream))
        return (None,) * 5


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, _: Tensor, weight: Tensor, batch: Distinct) -> Tensor:
        counts, outputs = batch.ends - batch.firsts, weight.shape[1]
        shifts = batch.ends - counts.cumsum()
        ctx.batch, ctx.most, ctx.weight = batch, counts.max(), arrays(weight)[0].reshape(len(counts), -1, outputs)
        products, out = scratch(counts.sum(), outputs), torch.empty(len(batch.weights), outputs)
        projection.products_of_rows(
            torch.get_num_threads(), batch.order, batch.firsts, batch.ends, shifts, batch.rows, ctx.weight, products
        )
        slot_shifts = shifts.repeat(batch.starts[1:] - batch.starts[:-1])
        projection.sum_products(slot_shifts, batch.places, batch.weights, products, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        batch, threads, of_weight = ctx.batch, torch.get_num_threads(), torch.empty(ctx.weight.shape)
        projection.backward(
            *(threads, batch.order, batch.starts, batch.ends, batch.places, batch.weights, batch.rows, batch.gradient),
            *(ctx.weight, *arrays(*upstream), scratch(threads, ctx.most, ctx.weight.shape[2]), of_weight.numpy()),
        )
        return None, of_weight.flatten(0, 1), None
