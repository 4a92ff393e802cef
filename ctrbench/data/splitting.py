"""Which rows are kept, and which split each goes to. Every choice depends on the seed and the rows, not on chunks."""

import numpy as np

TRAIN, VALID, TEST, DROPPED = 0, 1, 2, 3  # the first three index SPLITS
_SAMPLE, _SPLIT = 1, 2


def _mix(x: np.ndarray) -> np.ndarray:
    """SplitMix64: a one-to-one scramble of 64-bit integers."""
    x = (x + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _draws(start: int, stop: int, seed: int, purpose: int) -> np.ndarray:
    """Numbers `start` to `stop` of a random sequence."""
    offset = _mix(_mix(np.array([seed % 2**64], np.uint64)) + np.uint64(purpose))
    return _mix(np.arange(start, stop, dtype=np.uint64) + offset)


class Sample:
    """A uniform sample of a stream of unknown length: the `size` rows with the lowest random draws."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self.seen = 0
        self._draws: list[np.ndarray] = []
        self._since_cut = 0
        self._limit = np.uint64(2**64 - 1)

    def offer(self, rows: int) -> np.ndarray:
        """Which of the next rows may still end up in the sample."""
        draws = _draws(self.seen, self.seen + rows, self._seed, _SAMPLE)
        self.seen += rows
        admitted = draws <= self._limit
        self._draws.append(draws[admitted])
        self._since_cut += self._draws[-1].size
        if self._since_cut > self._size // 4:
            self._cut()
        return admitted

    def chosen(self) -> np.ndarray:
        """Which of the admitted rows are in the sample."""
        self._cut()
        return np.concatenate(self._draws) <= self._limit

    def _cut(self) -> None:
        draws = np.concatenate([draws[draws <= self._limit] for draws in self._draws])
        if draws.size > self._size:
            self._limit = np.partition(draws, self._size - 1)[self._size - 1]
        self._since_cut = 0


def at_random(rows: int, seed: int) -> np.ndarray:
    """Of every ten rows in a row, one at random is for validation and another for testing."""
    tens = -(-rows // 10)
    draws = _draws(0, tens, seed, _SPLIT)
    valid = draws % np.uint64(10)
    test = (valid + np.uint64(1) + (draws >> np.uint64(32)) % np.uint64(9)) % np.uint64(10)
    splits = np.full((tens, 10), TRAIN, np.int8)
    splits[np.arange(tens), valid] = VALID
    splits[np.arange(tens), test] = TEST
    return splits.ravel()[:rows]


def by_time(times: np.ndarray) -> np.ndarray:
    """The earliest 80% train and the latest 10% test, as nearly as is possible without parting equal times."""
    return _cut_in_order(*np.unique(times, return_counts=True), times)


def by_group(groups: np.ndarray, seed: int) -> np.ndarray:
    """Whole groups, in random order, fill the splits to 80%, 10% and 10% of the rows. Groups count from 0."""
    sizes = np.bincount(groups)
    order = np.argsort(_draws(0, sizes.size, seed, _SPLIT))
    return _cut_in_order(np.arange(sizes.size), sizes[order], np.argsort(order).astype(np.int32)[groups])


def _cut_in_order(distinct: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Cut the rows between sorted distinct keys, giving each split one key at least if there are three."""
    reached = np.cumsum(counts)
    last_train = min(np.abs(reached - 0.8 * keys.size).argmin(), max(distinct.size - 3, 0))
    last_valid = min(np.abs(reached - 0.9 * keys.size).argmin(), distinct.size - 2)
    last_valid = min(max(last_valid, last_train + 1), distinct.size - 1)
    return (keys > distinct[last_train]).astype(np.int8) + (keys > distinct[last_valid])
