"""The pieces of a ReLU network that computes only the units that can fire on this batch.

About half of the units of a CTR model's MLP are zero on every row, as their bias outweighs what small embeddings can
add. Such a unit adds nothing to the output and gets no gradient, so leaving it out changes no result.
"""

import numpy as np
from numba import njit, prange

from ctrbench.kernels.compiling import kernel
from ctrbench.kernels.lanes import full, load, maximum, store, where_positive, width

UNITS = 16  # activations have a multiple of this many columns
_LANES = width(UNITS)
ROWS = 64  # per share of a parallel loop


@njit(cache=True)
def firing_units(weight: np.ndarray, bias: np.ndarray, inputs: np.ndarray, reach: np.ndarray, signed: bool) -> np.ndarray:
    """The units that may be positive, if input `inputs[i]` is at most `reach[i]` and the others are zero.

    Unless `signed`, no input is negative; otherwise `reach` bounds the magnitude.
    """
    mirror = np.float32(-1 if signed else 0)
    most = np.zeros_like(bias)
    for i in range(len(inputs)):
        row, size = weight[inputs[i]], reach[i]
        for unit in range(len(most)):
            most[unit] += size * max(row[unit], mirror * row[unit])
    units, count = np.empty(len(bias), np.uint32), 0
    for unit in range(len(bias)):
        if not 1.01 * most[unit] + bias[unit] <= 0:  # with room for rounding, and true for NaN
            units[count] = unit
            count += 1
    return units[:count]


@kernel
def pick(weight: np.ndarray, inputs: np.ndarray, units: np.ndarray, out: np.ndarray, back: bool) -> None:
    """Copy `weight[inputs][:, units]` to the top left of `out` or, with `back`, the other way."""
    for i in prange(len(inputs)):
        row, picked = weight[inputs[i]], out[i]
        if back:
            for j in range(len(units)):
                row[units[j]] = picked[j]
        else:
            for j in range(len(units)):
                picked[j] = row[units[j]]


@kernel
def activate(z: np.ndarray, bias: np.ndarray, out: np.ndarray, peaks: np.ndarray) -> None:
    """`out = relu(z + bias)`, with each column's largest value per `ROWS` rows in `peaks`."""
    for share in prange(len(peaks)):
        for column in range(0, z.shape[1], UNITS):
            shift, peak = load(_LANES, bias, (column,)), full(_LANES, 0.0)
            for row in range(share * ROWS, min((share + 1) * ROWS, len(z))):
                value = maximum(load(_LANES, z, (row, column)) + shift, 0.0)
                peak = maximum(peak, value)
                store(out, (row, column), value)
            store(peaks, (share, column), peak)


@kernel
def activate_backward(out: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Turn the gradient of `out` into that of `z`, with its column sums per `ROWS` rows in `sums`."""
    for share in prange(len(sums)):
        for column in range(0, out.shape[1], UNITS):
            whole = full(_LANES, 0.0)
            for row in range(share * ROWS, min((share + 1) * ROWS, len(out))):
                value = where_positive(load(_LANES, out, (row, column)), load(_LANES, gradient, (row, column)))
                whole = whole + value
                store(gradient, (row, column), value)
            store(sums, (share, column), whole)
