"""A batch's way through the embedding table: its distinct rows out, their gradients back in.

A batch is `ids[row, slot]`; field f owns the slots from `starts[f]` to `starts[f + 1]`, and table rows that no other
field uses, so threads that take different fields never meet. The field's distinct rows are numbered from
`starts[f] * len(ids)` to `ends[f]`: these *places* index `distinct` (the table row), `rows` (its weights) and
`gradient`, and `places[slot, row]` is `ids` in those terms. `peaks[f]` has the largest magnitude in each column of
the field's rows. `order` deals the fields out to threads.
"""

import numpy as np
from numba import prange

from ctrbench.kernels.adam import WEIGHT, catch_up, update_row
from ctrbench.kernels.compiling import helper, inlined, kernel
from ctrbench.kernels.lanes import Lanes, Width, absolute, full, load, maximum, prefetch, store

STEP, PLACE = 0, 1  # `marks[table row]`: the step that it has reached, and its place in the last batch that held it
AHEAD = 4  # rows between a prefetch and its use


@kernel
def fetch(
    lanes: Width,
    threads: int,
    order: np.ndarray,
    starts: np.ndarray,
    ids: np.ndarray,
    state: np.ndarray,
    marks: np.ndarray,
    step: int,
    schedule: np.ndarray,
    decay: float,
    places: np.ndarray,
    distinct: np.ndarray,
    ends: np.ndarray,
    rows: np.ndarray,
    peaks: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Find the batch's distinct rows, bring them up to `step`, copy their weights out and clear their gradients."""
    for thread in prange(threads):
        for turn in range(thread, len(order), threads):
            field = order[turn]
            end = ends[field] = _number(ids, starts[field], starts[field + 1], marks, places, distinct)
            first = starts[field] * len(ids)
            peak = _copy_out(lanes, first, end, distinct, state, marks, step, schedule, decay, rows, gradient)
            store(peaks, (field, 0), peak)


@helper
def _number(ids: np.ndarray, start: int, stop: int, marks: np.ndarray, places: np.ndarray, distinct: np.ndarray) -> int:
    first = end = start * len(ids)
    for slot in range(start, stop):
        for row in range(len(ids)):
            prefetch(marks, (ids[min(row + 4 * AHEAD, len(ids) - 1), slot], 0))
            table_row = np.uint32(ids[row, slot])
            place = int(marks[table_row, PLACE])
            # without a branch, which would be mispredicted for every third id
            known = (first <= place) & (place < end) & (distinct[np.uint64(min(place, end))] == table_row)
            place = place if known else end
            distinct[np.uint64(end)] = table_row
            marks[table_row, PLACE] = places[slot, row] = place
            end += 1 - known
    return end


@inlined
def _prefetch_row(state: np.ndarray, row: int) -> None:
    for at in range(0, state.shape[1] * state.shape[2] + 15, 16):
        prefetch(state, (row, 0, at))


@helper
def _copy_out(
    lanes: Width,
    first: int,
    end: int,
    distinct: np.ndarray,
    state: np.ndarray,
    marks: np.ndarray,
    step: int,
    schedule: np.ndarray,
    decay: float,
    rows: np.ndarray,
    gradient: np.ndarray,
) -> Lanes:
    peak = full(lanes, 0.0)
    for place in range(first, end):
        _prefetch_row(state, distinct[min(place + AHEAD, end - 1)])
        row = np.int64(distinct[place])
        if marks[row, STEP] < step:
            catch_up(lanes, state, row, np.int64(marks[row, STEP]), step, schedule, decay)
            marks[row, STEP] = step
        weights = load(lanes, state, (row, WEIGHT, 0))
        peak = maximum(peak, absolute(weights))
        store(rows, (place, 0), weights)
        store(gradient, (place, 0), full(lanes, 0.0))
    return peak


@kernel
def update(
    lanes: Width,
    threads: int,
    order: np.ndarray,
    firsts: np.ndarray,
    ends: np.ndarray,
    distinct: np.ndarray,
    gradient: np.ndarray,
    scale: float,
    state: np.ndarray,
    marks: np.ndarray,
    step: int,
    schedule: np.ndarray,
    decay: float,
) -> None:
    """Take the rows that `fetch` found through `step`."""
    for thread in prange(threads):
        for turn in range(thread, len(order), threads):
            field = order[turn]
            for place in range(firsts[field], ends[field]):
                _prefetch_row(state, distinct[min(place + AHEAD, ends[field] - 1)])
                row = np.int64(distinct[place])
                scaled = scale * load(lanes, gradient, (place, 0))
                update_row(lanes, state, row, scaled, schedule[step, 0], schedule[step, 1], decay)
                marks[row, STEP] = step


@kernel
def catch_all_up(
    lanes: Width, threads: int, state: np.ndarray, marks: np.ndarray, step: int, schedule: np.ndarray, decay: float
) -> None:
    """Bring every row up to `step`."""
    for thread in prange(threads):
        for first in range(thread * 256, len(state), threads * 256):
            for row in range(first, min(first + 256, len(state))):
                catch_up(lanes, state, row, np.int64(marks[row, STEP]), step, schedule, decay)
                marks[row, STEP] = step
