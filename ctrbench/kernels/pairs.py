"""Second-order terms of `e[row, field]`, each in one pass over it, and their gradients."""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import kernel
from ctrbench.kernels.lanes import Width, fma, full, load, store, total


@kernel
def pooled(lanes: Width, e: np.ndarray, out: np.ndarray) -> None:
    for row in prange(len(e)):
        earlier = products = full(lanes, 0.0)
        for field in range(e.shape[1]):
            vector = load(lanes, e, (row, field, 0))
            products = fma(earlier, vector, products)
            earlier = earlier + vector
        store(out, (row, 0), products)


@kernel
def pooled_backward(lanes: Width, e: np.ndarray, upstream: np.ndarray, out: np.ndarray) -> None:
    for row in prange(len(e)):
        whole = full(lanes, 0.0)
        for field in range(e.shape[1]):
            whole = whole + load(lanes, e, (row, field, 0))
        for field in range(e.shape[1]):
            store(out, (row, field, 0), load(lanes, upstream, (row, 0)) * (whole - load(lanes, e, (row, field, 0))))


@kernel
def inner(lanes: Width, e: np.ndarray, out: np.ndarray) -> None:
    for row in prange(len(e)):
        pair = np.uint64(0)
        for i in range(e.shape[1]):
            vector = load(lanes, e, (row, i, 0))
            for j in range(i + 1, e.shape[1]):
                out[row, pair] = total(vector * load(lanes, e, (row, j, 0)))
                pair += np.uint64(1)


@kernel
def inner_backward(lanes: Width, e: np.ndarray, upstream: np.ndarray, out: np.ndarray) -> None:
    fields = e.shape[1]
    for row in prange(len(e)):
        for i in range(fields):
            store(out, (row, i, 0), full(lanes, 0.0))
        pair = np.uint64(0)
        for i in range(fields):
            vector, gradient = load(lanes, e, (row, i, 0)), load(lanes, out, (row, i, 0))
            for j in range(i + 1, fields):
                share = upstream[row, pair]
                gradient = fma(share, load(lanes, e, (row, j, 0)), gradient)
                store(out, (row, j, 0), fma(share, vector, load(lanes, out, (row, j, 0))))
                pair += np.uint64(1)
            store(out, (row, i, 0), gradient)
