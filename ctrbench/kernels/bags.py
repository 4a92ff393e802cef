"""Weighted sums of a batch's distinct rows, and their gradients. `kernels.table` explains the arguments.

Both kernels work on the columns of a row from `column` on, as many as `lanes` has. Field f's sum goes to
`out[:, targets[f]]`, so fields may be kept apart (vectors) or added up (the first-order term).
"""

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, kernel
from ctrbench.kernels.lanes import Width, fma, full, load, store

LINE = 16  # four-byte numbers in a cache line


@helper
def _sum_rows(
    lanes: Width,
    first: int,
    starts: np.ndarray,
    targets: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    column: int,
    out: np.ndarray,
) -> None:
    """The sums for `LINE` batch rows from `first` on."""
    for field in range(len(targets)):
        target = targets[field]
        joins = field > 0 and target == targets[field - 1]
        for row in range(first, min(first + LINE, len(out))):
            vector = load(lanes, out, (row, target, 0)) if joins else full(lanes, 0.0)
            for slot in range(starts[field], starts[field + 1]):
                vector = fma(weights[row, slot], load(lanes, rows, (places[slot, row], column)), vector)
            store(out, (row, target, 0), vector)


@kernel
def forward(
    lanes: Width,
    starts: np.ndarray,
    targets: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    column: int,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    for line in prange((len(out) + LINE - 1) // LINE):
        _sum_rows(lanes, np.int64(line) * LINE, starts, targets, places, weights, rows, column, out)


@kernel
def backward(
    lanes: Width,
    starts: np.ndarray,
    targets: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    column: int,
    threads: int,
    gradient: np.ndarray,
    upstream: np.ndarray,
) -> None:
    """Add to `gradient`, given the gradient of `forward`'s `out`."""
    for thread in prange(threads):
        for first in range(0, len(upstream), LINE):
            for field in range(thread * len(targets) // threads, (thread + 1) * len(targets) // threads):
                for slot in range(starts[field], starts[field + 1]):
                    for row in range(first, min(first + LINE, len(upstream))):
                        at = (places[slot, row], column)
                        share = load(lanes, upstream, (row, targets[field], 0))
                        store(gradient, at, fma(weights[row, slot], share, load(lanes, gradient, at)))
