"""One CIN layer without its maps × fields × embed tensor: `out[t, o] = Σ_hf w[h, f, o] x[t, h] ∘ e[t, f]`.

The last axis of `x`, `e` and `out` is a tile of `TILE` positions. With `upper`, only the terms with f >= h count.
"""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, inlined, kernel
from ctrbench.kernels.lanes import fma, full, load, store
from ctrbench.kernels.matrices import TILE, TILE_LANES, multiply, transpose


@inlined
def _products(z: np.ndarray, x: np.ndarray, h: int, e: np.ndarray, first: int) -> None:
    for f in range(first, len(e)):
        store(z, (f, 0), load(TILE_LANES, x, (h, 0)) * load(TILE_LANES, e, (f, 0)))


@kernel
def forward(x: np.ndarray, e: np.ndarray, w: np.ndarray, upper: bool, scratch: np.ndarray, out: np.ndarray) -> None:
    """`scratch` is (threads, fields, TILE)."""
    threads = len(scratch)
    for thread in prange(threads):
        for t in range(thread * len(x) // threads, (thread + 1) * len(x) // threads):
            _forward_tile(x[t], e[t], w, upper, scratch[thread], out[t])


@helper
def _forward_tile(x: np.ndarray, e: np.ndarray, w: np.ndarray, upper: bool, z: np.ndarray, out: np.ndarray) -> None:
    for h in range(len(x)):
        first = h if upper else 0
        _products(z, x, h, e, first)
        multiply(TILE_LANES, out, w[h, first:].T, z[first:], h > 0)


@kernel
def backward(
    x: np.ndarray,
    e: np.ndarray,
    w: np.ndarray,
    upper: bool,
    upstream: np.ndarray,
    scratch: np.ndarray,
    turned: np.ndarray,
    dx: np.ndarray,
    de: np.ndarray,
    dw: np.ndarray,
) -> None:
    """Per thread, `turned` is (TILE, outputs) and `dw` is like `w`: zeros, with the outputs padded to whole tiles."""
    threads = len(scratch)
    for thread in prange(threads):
        for t in range(thread * len(x) // threads, (thread + 1) * len(x) // threads):
            _backward_tile(x[t], e[t], w, upper, upstream[t], scratch[thread], turned[thread], dx[t], de[t], dw[thread])


@helper
def _backward_tile(
    x: np.ndarray,
    e: np.ndarray,
    w: np.ndarray,
    upper: bool,
    upstream: np.ndarray,
    z: np.ndarray,
    turned: np.ndarray,
    dx: np.ndarray,
    de: np.ndarray,
    dw: np.ndarray,
) -> None:
    transpose(turned, upstream)
    for f in range(len(e)):
        store(de, (f, 0), full(TILE_LANES, 0.0))
    for h in range(len(x)):
        first = h if upper else 0
        _products(z, x, h, e, first)
        for o in range(0, turned.shape[1], TILE):
            multiply(TILE_LANES, dw[h, first:, o:], z[first:], turned[:, o:], True)
        multiply(TILE_LANES, z[first:], w[h, first:], upstream, False)  # now the products' gradient
        own, gradient = load(TILE_LANES, x, (h, 0)), full(TILE_LANES, 0.0)
        for f in range(first, len(e)):
            dz = load(TILE_LANES, z, (f, 0))
            gradient = fma(dz, load(TILE_LANES, e, (f, 0)), gradient)
            store(de, (f, 0), fma(dz, own, load(TILE_LANES, de, (f, 0))))
        store(dx, (h, 0), gradient)
