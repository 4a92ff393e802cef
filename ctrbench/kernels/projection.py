"""`vectors.flatten(1) @ weight`, with each distinct table row multiplied once. `kernels.table` explains the arguments.

A Criteo batch repeats its ids four to eight times, so this does a fraction of the arithmetic. `weight` is
(fields, embed, outputs), with the outputs in whole tiles. `products[place - shifts[field]]` is scratch for one distinct
row times its field's weights, or for the gradient of that.
"""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, kernel
from ctrbench.kernels.lanes import full, load, store
from ctrbench.kernels.matrices import TILE, TILE_LANES, add_dots, multiply

BLOCK = 24  # distinct rows that stay in the first-level cache together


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
                for tile in range(0, weight.shape[2], TILE):
                    multiply(
                        TILE_LANES, products[first - shifts[field] :, tile:], block, weight[field, :, tile:], False
                    )


@kernel
def sum_products(
    slot_shifts: np.ndarray, places: np.ndarray, weights: np.ndarray, products: np.ndarray, out: np.ndarray
) -> None:
    for row in prange(len(out)):
        for tile in range(0, out.shape[1], TILE):
            whole = full(TILE_LANES, 0.0)
            for slot in range(len(places)):
                product = load(TILE_LANES, products, (places[slot, row] - slot_shifts[slot], tile))
                whole = whole + weights[row, slot] * product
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
        sums = scratch[thread]
        for turn in range(thread, len(order), threads):
            field = order[turn]
            first = starts[field] * len(upstream)
            count = ends[field] - first
            _sum_by_place(starts[field], starts[field + 1], places, weights, upstream, sums[:count])
            for at in range(0, count, BLOCK):
                stop = min(at + BLOCK, count)
                block = rows[first + at : first + stop, : weight.shape[1]]
                for tile in range(0, weight.shape[2], TILE):
                    multiply(TILE_LANES, weight_gradient[field, :, tile:], block.T, sums[at:, tile:], at > 0)
                add_dots(gradient[first + at :], sums[at:stop], weight[field])


@helper
def _sum_by_place(
    start: int, stop: int, places: np.ndarray, weights: np.ndarray, upstream: np.ndarray, sums: np.ndarray
) -> None:
    for place in range(len(sums)):
        for tile in range(0, sums.shape[1], TILE):
            store(sums, (place, tile), full(TILE_LANES, 0.0))
    for slot in range(start, stop):
        for row in range(len(upstream)):
            place, share = places[slot, row] - start * len(upstream), weights[row, slot]
            for tile in range(0, sums.shape[1] if share != 0 else 0, TILE):
                value = load(TILE_LANES, sums, (place, tile)) + share * load(TILE_LANES, upstream, (row, tile))
                store(sums, (place, tile), value)
