"""Each model as its paper writes it, with no shortcut, over the weights of a ctrbench model.

These are the tests' oracle, and the benchmark's baseline for the models that no peer has.
`e` is (batch, fields, embed), and `first` is the first-order term.
"""

import math
from itertools import combinations

import torch
from torch.nn import functional


def mlp(layer, z):
    for weight, bias in zip(layer.weights[:-1], layer.biases[:-1], strict=True):
        z = functional.dropout((z @ weight + bias).relu(), layer.dropout, layer.training)
    return (z @ layer.weights[-1] + layer.biases[-1])[:, 0]


def products(e):
    """(batch, pairs, embed)"""
    return torch.stack([e[:, i] * e[:, j] for i, j in combinations(range(e.shape[1]), 2)], dim=1)


def cross(layer, e):
    x = x0 = e.flatten(1)
    *weights, output = layer.weight.T
    for w, b in zip(weights, layer.bias.view(len(weights), -1), strict=True):
        x = x0[:, :, None] * x[:, None, :] @ w + b + x
    return x @ output


def compressed(layer, e):
    x, pooled = e, []
    for w in layer.weights:
        x = torch.einsum("hfo,bhfd->bod", w, x[:, :, None] * e[:, None])
        pooled.append(x.sum(2))
    return torch.cat(pooled, dim=1)


def crossing(layer, source, crossed):
    q, b = layer.from_source(source).relu().split(layer.size, dim=2)
    k, v, *residual = layer.from_crossed(crossed).relu().split(layer.size, dim=2)
    heads = []
    for q_h, k_h, v_h, b_h in zip(*(x.chunk(layer.heads, dim=2) for x in (q, k, v, b)), strict=True):
        weights = (q_h @ k_h.mT / math.sqrt(q_h.shape[2])).softmax(2)
        values = b_h[:, :, None] * v_h[:, None]  # (batch, p, q, width)
        heads.append((weights[:, :, :, None] * values).sum(2))
    out = torch.cat(heads, dim=2)
    return layer.norm((out + residual[0]).relu()) if residual else out


def higher_order(stack, e):
    outputs = [e]
    for layer in stack.layers:
        outputs.append(crossing(layer, e, outputs[-1]))
    if stack.release:
        return [mlp(stack.mlp, torch.cat(outputs, dim=2).sum(1))]
    return [x.flatten(1) @ reduce.weight[0] for reduce, x in zip(stack.reductions, outputs[1:], strict=True)]


def can(model, e, first):
    alpha = (e @ model.bilinear.weight.T @ e.mT).softmax(2)
    return mlp(model.mlp, (alpha @ e).sum(1))


def pnn(model, e, first):
    p = products(e).sum(2) if model.inner else torch.einsum("bim,bjn->bmn", e, e).flatten(1)
    return mlp(model.mlp, torch.cat([e.flatten(1), p], dim=1))


def combined(model, values):
    return model.combine(torch.stack(values, dim=1))[:, 0]


MODELS = {
    "lr": lambda m, e, first: m.bias + first,
    "fm": lambda m, e, first: m.bias + first + products(e).sum((1, 2)),
    "nfm": lambda m, e, first: first + mlp(m.mlp, products(e).sum(1)),
    "pnn": pnn,
    "dnn": lambda m, e, first: mlp(m.mlp, e.flatten(1)),
    "can": can,
    "crossnet": lambda m, e, first: m.bias + cross(m.cross, e),
    "cin": lambda m, e, first: m.output(compressed(m.cin, e))[:, 0],
    "widedeep": lambda m, e, first: first + mlp(m.mlp, e.flatten(1)),
    "dcn": lambda m, e, first: cross(m.cross, e) + mlp(m.mlp, e.flatten(1)),
    "xdeepfm": lambda m, e, first: first + m.output(compressed(m.cin, e))[:, 0] + mlp(m.mlp, e.flatten(1)),
    "hoan": lambda m, e, first: combined(m, higher_order(m.crossing, e)),
    "dacn": lambda m, e, first: combined(m, [*higher_order(m.crossing, e), mlp(m.mlp, e.flatten(1))]),
}
