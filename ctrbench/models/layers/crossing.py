"""The attentional crossing layer of HOAN."""

from typing import Any

import torch
from torch import Tensor, nn

from ctrbench.kernels import crossing
from ctrbench.kernels.lanes import width
from ctrbench.kernels.matrices import STRIP
from ctrbench.models.layers.fused import arrays, is_fusable, round_up

MOST_FUSED_FIELDS = 128  # beyond this a vector of all fields is slow to compile


class CrossingLayer(nn.Module):
    """Row p is Σ_q softmax(QKᵀ/√d)_pq (V_q ∘ B_p) (Eq. 3), computed as B ∘ (softmax(QKᵀ/√d) V), head by head.

    Q and B are ReLU projections of the embeddings, K and V of the layer before. With `residual`, a third projection of
    that layer is added, then come ReLU and layer norm. (batch, fields, embed or inputs) -> (batch, fields, size).
    """

    def __init__(self, embed: int, inputs: int, size: int, heads: int, residual: bool) -> None:
        super().__init__()
        self.size, self.heads = size, heads
        self.from_source = nn.Linear(embed, 2 * size)
        self.from_crossed = nn.Linear(inputs, (2 + residual) * size)
        self.norm = nn.LayerNorm(size, eps=crossing.NORM_EPSILON) if residual else None

    def forward(self, source: Tensor, crossed: Tensor) -> Tensor:
        if is_fusable(source) and source.shape[1] <= MOST_FUSED_FIELDS:
            norm = torch.stack([self.norm.weight, self.norm.bias]) if self.norm else source.new_empty(0, self.size)
            ws, wc = (torch.cat([p.weight, p.bias[:, None]], dim=1) for p in (self.from_source, self.from_crossed))
            return _Fused.apply(source, crossed, ws, wc, norm, self.heads)
        q, b, k, v, *residual = self._projections(source, crossed)
        out = b * (self._attention(q, k) @ self._by_head(v)).transpose(1, 2).flatten(2)
        return self.norm((out + residual[0]).relu()) if self.norm else out

    def attention(self, source: Tensor, crossed: Tensor) -> Tensor:
        """(batch, fields, fields), averaged over the heads."""
        q, _, k, *_ = self._projections(source, crossed)
        return self._attention(q, k).mean(1)

    def _projections(self, source: Tensor, crossed: Tensor) -> list[Tensor]:
        both = self.from_source(source), self.from_crossed(crossed)
        return [part for projection in both for part in projection.relu().split(self.size, dim=2)]

    def _attention(self, q: Tensor, k: Tensor) -> Tensor:
        return (self._by_head(q) @ self._by_head(k).mT * (self.size // self.heads) ** -0.5).softmax(3)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, self.size // self.heads)).transpose(1, 2)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: Tensor, crossed: Tensor, ws: Tensor, wc: Tensor, norm: Tensor, heads: int) -> Tensor:
        (batch, fields, embed), size, threads = source.shape, len(ws) // 2, torch.get_num_threads()
        lanes = round_up(fields, STRIP)
        work = source.new_zeros(threads, 2, crossing.INPUTS * size + ws.shape[1] + wc.shape[1], lanes)
        work[:, 0, [crossing.INPUTS * size + embed, -1]] = 1
        attention, out = source.new_empty(threads, heads + 1, fields, lanes), source.new_empty(batch, fields, size)
        ctx.lanes, ctx.scratch = width(lanes), (work, attention)
        ctx.save_for_backward(source, crossed, ws, wc, norm)
        crossing.forward(ctx.lanes, *arrays(source, crossed, ws, wc, norm, work, attention, out))
        return out

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        source, crossed, *weights = ctx.saved_tensors
        of_inputs = source.new_empty(source.shape), crossed.new_empty(crossed.shape)
        of_weights = [weight.new_zeros(len(ctx.scratch[0]), *weight.shape) for weight in weights]
        crossing.backward(
            ctx.lanes, *arrays(source, crossed, *weights, *ctx.scratch, *upstream, *of_inputs, *of_weights)
        )
        return *of_inputs, *(per_thread.sum(0) for per_thread in of_weights), None
