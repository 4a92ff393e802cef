"""The MLP on a CPU, over the units that can fire (see `kernels.relu`). Under autocast its products are in bf16."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctrbench.kernels import relu
from ctrbench.kernels.matrices import TILE
from ctrbench.models.base import Fields
from ctrbench.models.layers.fused import arrays, round_up

_OUTPUT = np.zeros(1, np.uint32)


def firing_mlp(parts: Sequence[Tensor | Fields], weights: list[Tensor], biases: list[Tensor], dropout: float) -> Tensor:
    reaches = [_reach(part) if isinstance(part, Tensor) else part.reach for part in parts]
    inputs = np.arange(len(weights[0]), dtype=np.uint32)
    units = relu.firing_units(*arrays(weights[0], biases[0]), inputs, np.concatenate(reaches), True)
    picked = _Columns.apply(weights[0], inputs, units)
    shares = picked.split([len(reach) for reach in reaches]) if len(parts) > 1 else [picked]
    z, *others = (
        part @ share if isinstance(part, Tensor) else part.project(share)
        for part, share in zip(parts, shares, strict=True)
    )
    return _Layers.apply(sum(others, z).float(), units, dropout, *weights[1:], *biases)


def _reach(x: Tensor) -> np.ndarray:
    low, high = x.detach().aminmax()
    return np.full(x.shape[1], max(-low.item(), high.item()), np.float32)


def _picked(weight: Tensor, inputs: np.ndarray, units: np.ndarray, rows: int, columns: int) -> Tensor:
    out = torch.zeros(rows, columns)
    relu.pick(weight.detach().numpy(), inputs, units, out.numpy(), False)
    return out


def _put_back(picked: Tensor, inputs: np.ndarray, units: np.ndarray, shape: torch.Size) -> Tensor:
    out = torch.zeros(shape)
    relu.pick(out.numpy(), inputs, units, picked.contiguous().numpy(), True)
    return out


def _product(a: Tensor, b: Tensor, bf16: bool) -> Tensor:
    return torch.mm(a.bfloat16(), b.bfloat16()).float() if bf16 else torch.mm(a, b)


def _kept(shape: torch.Size, dropout: float) -> Tensor:
    """Dropout's mask, from 16 random bits per unit: several times quicker than torch's own draw."""
    bits = torch.empty(shape.numel() // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    return bits.view(shape) >= min(round(dropout * 2**16), 2**16 - 1) - 2**15


class _Columns(torch.autograd.Function):
    """`weight[:, units]`, padded with zeros to whole tiles."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, inputs: np.ndarray, units: np.ndarray) -> Tensor:
        ctx.origin = inputs, units, weight.shape
        return _picked(weight, inputs, units, len(inputs), round_up(max(len(units), 1), TILE))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return _put_back(upstream[0], *ctx.origin), None, None


class _Layers(torch.autograd.Function):
    """Everything after the first product `z`, which has a column for each of `units` and then zeros."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, units: np.ndarray, dropout: float, *parameters: Tensor) -> Tensor:
        weights, biases = parameters[: len(parameters) // 2], arrays(*parameters[len(parameters) // 2 :])
        ctx.bf16, ctx.scale, ctx.layers = torch.is_autocast_enabled("cpu"), 1 / (1 - dropout), []
        for layer, weight in enumerate(weights):
            x, shift = torch.empty_like(z) if layer == 0 else z, np.zeros(z.shape[1], np.float32)
            shift[: len(units)] = biases[layer][units]
            peaks = np.empty((-(-len(z) // relu.ROWS), len(shift)), np.float32)
            relu.activate(z.detach().numpy(), shift, x.numpy(), peaks)
            if dropout:
                x.mul_(_kept(x.shape, dropout))
            inputs, units, columns = units, _OUTPUT, 1
            if layer < len(weights) - 1:
                units = relu.firing_units(*arrays(weight), biases[layer + 1], inputs, peaks.max(0) * ctx.scale, False)
                columns = round_up(max(len(units), 1), relu.UNITS)
            picked = _picked(weight, inputs, units, len(shift), columns)
            if dropout:
                picked.mul_(ctx.scale)
            ctx.layers.append((x, picked, inputs, units, weight.shape, peaks))
            z = _product(x, picked, ctx.bf16)
        return z.squeeze(1) + parameters[-1]

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradient = upstream[0].unsqueeze(1)
        of_weights, of_biases = [], [gradient.sum(0)]
        for x, picked, inputs, units, shape, sums in reversed(ctx.layers):
            of_picked = _product(x.T, gradient, ctx.bf16)
            of_weights.append(
                _put_back(of_picked.mul_(ctx.scale) if ctx.scale > 1 else of_picked, inputs, units, shape)
            )
            gradient = _product(gradient, picked.T, ctx.bf16)
            relu.activate_backward(x.numpy(), gradient.numpy(), sums)
            of_bias = np.zeros(shape[0], np.float32)
            of_bias[inputs] = sums.sum(0)[: len(inputs)]
            of_biases.append(torch.from_numpy(of_bias))
        return gradient, None, None, *reversed(of_weights), *reversed(of_biases)
