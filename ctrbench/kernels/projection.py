"""`vectors.flatten(1) @ weight`, with each distinct table row multiplied once. `kernels.table` explains the arguments.

A Criteo batch repeats its ids four to eight times, so this does a fraction of the arithmetic. `weight` is
(fields, embed, outputs), with the outputs `padded`. `products[place - shifts[field]]` is scratch for one distinct
row times its field's weights, or for the gradient of that.
"""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, kernel
from ctrbench.kernels.lanes import fma, full, load, store
from ctrbench.kernels.matrices import STRIP, STRIP_LANES, TILE, TILE_LANES, add_dots, multiply_wide

BLOCK = 256  # distinct rows whose products stay in the cache together


@kernel
def products_of_rows(
    threads: int,
    order: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    shifts: np.ndarray,
    rows: np.ndarray,
    weight: np.ndarray,
    products: np.ndarray,
) -> None:
    for thread in prange(threads):
        for turn in range(thread, len(order), threads):
            field = order[turn]
            for first in range(firsts[field], ends[field], BLOCK):
                block = rows[first : min(first + BLOCK, ends[field]), : weight.shape[1]]
                multiply_wide(products[first - shifts[field] :], block, weight[field], weight.shape[2])


@kernel
def sum_products(
    slot_shifts: np.ndarray, places: np.ndarray, weights: np.ndarray, products: np.ndarray, out: np.ndarray
) -> None:
    for row in prange(len(out)):
        for start in range(0, out.shape[1], TILE):
            tile, whole = min(start, out.shape[1] - TILE), full(TILE_LANES, 0.0)  # the last two may overlap
            for slot in range(len(places)):
                product = load(TILE_LANES, products, (places[slot, row] - slot_shifts[slot], tile))
                whole = fma(weights[row, slot], product, whole)
            store(out, (row, tile), whole)


@kernel
def backward(
    threads: int,
    order: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    weight: np.ndarray,
    upstream: np.ndarray,
    scratch: np.ndarray,
    weight_gradient: np.ndarray,
) -> None:
    """Adds to `gradient` and fills `weight_gradient`. Each thread's `scratch` has room for the largest field."""
    for thread in prange(threads):
        for turn in range(thread, len(order), threads):
            field = order[turn]
            first = starts[field] * len(upstream)
            sums = scratch[thread, : ends[field] - first]
            _sum_by_place(starts[field], starts[field + 1], places, weights, upstream, sums)
            multiply_wide(weight_gradient[field], rows[first : ends[field], : weight.shape[1]].T, sums, sums.shape[1])
            add_dots(gradient[first:], sums, weight[field])


@helper
def _sum_by_place(
    start: int, stop: int, places: np.ndarray, weights: np.ndarray, upstream: np.ndarray, sums: np.ndarray
) -> None:
    for place in range(len(sums)):
        for column in range(0, sums.shape[1], STRIP):
            store(sums, (place, column), full(STRIP_LANES, 0.0))
    for slot in range(start, stop):
        for row in range(len(upstream)):
            place, share = places[slot, row] - start * len(upstream), weights[row, slot]
            for column in range(0, sums.shape[1] if share != 0 else 0, STRIP):
                value = fma(share, load(STRIP_LANES, upstream, (row, column)), load(STRIP_LANES, sums, (place, column)))
                store(sums, (place, column), value)
