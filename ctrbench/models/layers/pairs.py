"""Second-order terms over all pairs of fields i < j."""

from typing import Any

import torch
from torch import Tensor

from ctrbench.kernels import pairs
from ctrbench.kernels.lanes import width
from ctrbench.models.layers.fused import arrays, is_fusable


def pooled_products(e: Tensor) -> Tensor:
    """Σ e_i ∘ e_j, the bi-interaction of FM and NFM: (batch, fields, embed) -> (batch, embed)."""
    if is_fusable(e):
        return _Fused.apply(e, pairs.pooled, pairs.pooled_backward, e.shape[2])
    return (e.sum(1).square() - e.square().sum(1)) / 2


def inner_products(e: Tensor) -> Tensor:
    """Each <e_i, e_j>, as in PNN: (batch, fields, embed) -> (batch, pairs)."""
    fields = e.shape[1]
    if is_fusable(e):
        return _Fused.apply(e, pairs.inner, pairs.inner_backward, pair_count(fields))
    i, j = torch.triu_indices(fields, fields, 1, device=e.device)
    return (e @ e.mT).flatten(1).index_select(1, i * fields + j)


def pair_count(fields: int) -> int:
    return fields * (fields - 1) // 2


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, e: Tensor, forward: Any, backward: Any, outputs: int) -> Tensor:
        out = e.new_empty(len(e), outputs)
        forward(width(e.shape[2]), *arrays(e, out))
        ctx.save_for_backward(e)
        ctx.kernel = backward
        return out

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (e,) = ctx.saved_tensors
        de = e.new_empty(e.shape)
        ctx.kernel(width(e.shape[2]), *arrays(e, *upstream, de))
        return de, None, None, None
