"""Dense Adam with L2, at the cost of the rows that a batch touches.

An idle row's gradient is only its L2 term, so its path depends on nothing but its own weight and moments and each
step's scalars. `catch_up` replays the steps that a row missed, in registers, when the row is next needed.

`state[row]` holds the weight and both moments side by side. `schedule[t]` holds step t's `step_scalars`.
"""

import math

import numpy as np
from numba import prange

from ctrbench.kernels.compiling import helper, inlined, kernel
from ctrbench.kernels.lanes import Lanes, Width, absolute, fma, load, sqrt, store, total, where_positive

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
WEIGHT, MEAN, SQUARE = 0, 1, 2
AT_REST = 1e-7  # a row rests once the sum of all that its numbers could still move is below this
REST_CHECK_STEPS = 16
NEGLIGIBLE = 1e-15  # L2 takes a dead unit's weights to zero; below this they are zero, as products would be denormal
BLOCK = 16  # `update_dense` works on multiples of this


def step_scalars(step: int, lr: float) -> tuple[float, float]:
    """Adam's step size and epsilon at this step (from 1), with both bias corrections folded in."""
    correction = math.sqrt(1 - BETA2**step)
    return lr * correction / (1 - BETA1**step), EPSILON * correction


@inlined
def _step(w: Lanes, m: Lanes, v: Lanes, gradient: Lanes, size: float, epsilon: float) -> tuple[Lanes, Lanes, Lanes]:
    m = fma(BETA1, m, (1 - BETA1) * gradient)
    v = fma(BETA2, v, (1 - BETA2) * gradient * gradient)
    return w - size * m / (sqrt(v) + epsilon), m, v


@inlined
def _read(lanes: Width, state: np.ndarray, row: int) -> tuple[Lanes, Lanes, Lanes]:
    w, m = load(lanes, state, (row, WEIGHT, 0)), load(lanes, state, (row, MEAN, 0))
    return w, m, load(lanes, state, (row, SQUARE, 0))


@inlined
def _write(state: np.ndarray, row: int, w: Lanes, m: Lanes, v: Lanes) -> None:
    store(state, (row, WEIGHT, 0), w)
    store(state, (row, MEAN, 0), m)
    store(state, (row, SQUARE, 0), v)


@helper
def catch_up(
    lanes: Width, state: np.ndarray, row: int, step: int, target: int, schedule: np.ndarray, decay: float
) -> None:
    """Take a row from `step` to `target` with no data gradient. `decay` is twice the L2 factor."""
    w, m, v = _read(lanes, state, row)
    pulled = 1.0 if decay > 0 else 0.0
    while step < target:
        if target - step > REST_CHECK_STEPS:
            coasting = absolute(m) * schedule[step + 1, 0] / ((sqrt(v) + schedule[step + 1, 1]) * (1 - BETA1))
            if total(coasting + pulled * absolute(w)) < AT_REST:
                w, m, v = w * (1 - pulled), m * 0.0, v * math.exp(math.log(BETA2) * (target - step))
                break
        stop = min(target, step + REST_CHECK_STEPS)
        for t in range(step + 1, stop + 1):
            w, m, v = _step(w, m, v, decay * w, schedule[t, 0], schedule[t, 1])
        step = stop
    _write(state, row, w, m, v)


@inlined
def update_row(
    lanes: Width, state: np.ndarray, row: int, gradient: Lanes, size: float, epsilon: float, decay: float
) -> None:
    """One step for a row that is up to date."""
    w, m, v = _read(lanes, state, row)
    w, m, v = _step(w, m, v, gradient + decay * w, size, epsilon)
    _write(state, row, w, m, v)


@kernel
def update_dense(
    lanes: Width, state: np.ndarray, gradient: np.ndarray, decays: np.ndarray, scale: float, size: float, epsilon: float
) -> None:
    """One step for the network's parameters, `state[WEIGHT]`, with one decay per `BLOCK`. Clears the gradient."""
    for block in prange(len(decays)):
        _update_block(lanes, state, gradient, np.int64(block) * BLOCK, decays[block], scale, size, epsilon)


@inlined
def _update_block(
    lanes: Width,
    state: np.ndarray,
    gradient: np.ndarray,
    at: int,
    decay: float,
    scale: float,
    size: float,
    epsilon: float,
) -> None:
    w, g = load(lanes, state, (WEIGHT, at)), load(lanes, gradient, (at,))
    m, v = load(lanes, state, (MEAN, at)), load(lanes, state, (SQUARE, at))
    w, m, v = _step(w, m, v, scale * g + decay * w, size, epsilon)
    store(state, (WEIGHT, at), where_positive(absolute(w) - NEGLIGIBLE, w))
    store(state, (MEAN, at), m)
    store(state, (SQUARE, at), v)
    store(gradient, (at,), g * 0.0)
