"""Gives each distinct value of a column a small integer code, a chunk at a time, in time linear in rows."""

import numpy as np
import polars as pl

_SLOTS_PER_KEY = 3  # at least; a sparse table finds most keys at the first try


class Interner:
    """A growing hash table with linear probing, run on whole arrays.

    Polars' joins would rebuild their table for every chunk. Values are told apart by a 64-bit hash. Null has code 0;
    the others count from 1 in no promised order.
    """

    def __init__(self) -> None:
        self.size = 1  # codes in use
        self._keys = np.zeros(1024, np.uint64)  # by code
        self._slots = np.zeros(1 << 15, np.int32)  # a code, or 0 where free
        self._keys[0] = pl.Series([None], dtype=pl.String).hash()[0]
        self._values = [pl.Series(dtype=pl.String)]

    def add(self, values: pl.Series) -> np.ndarray:
        """The codes of `values`, with new codes for those not seen before."""
        keys = values.hash().to_numpy()
        codes, absent = self._find(keys)
        if absent.size:
            fresh, inverse = np.unique(keys[absent], return_inverse=True)
            codes[absent] = self.size + inverse
            self._insert(fresh)
            examples = np.empty(fresh.size, np.uint32)
            examples[inverse] = absent
            self._values.append(values.gather(examples) + "")  # a copy, which lets go of the chunk's buffers
        return codes

    def find(self, values: pl.Series, unseen: int) -> np.ndarray:
        """The codes of `values`, with `unseen` for those never added."""
        codes, absent = self._find(values.hash().to_numpy())
        codes[absent] = unseen
        return codes

    def values(self) -> pl.Series:
        """The value of each code from 1 on."""
        return pl.concat(self._values)

    def _home(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> np.uint64(65 - self._slots.size.bit_length())).view(np.int64)

    def _find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's code, and the positions of the keys that have none."""
        slots = self._home(keys)
        codes = self._slots.take(slots)
        missed = np.flatnonzero(self._keys.take(codes) != keys)
        rows = missed.compress(codes.take(missed) != 0)
        slots = slots.take(rows)
        while rows.size:
            slots += 1
            codes[rows] = found = self._slots.take(slots, mode="wrap")
            onward = np.flatnonzero((found != 0) & (self._keys.take(found) != keys.take(rows)))
            rows, slots = rows.take(onward), slots.take(onward)
        return codes, missed.compress((codes.take(missed) == 0) & (keys.take(missed) != self._keys[0]))

    def _insert(self, fresh: np.ndarray) -> None:
        start, self.size = self.size, self.size + fresh.size
        if self.size > self._keys.size:
            self._keys = np.concatenate([self._keys, np.empty(self.size - self._keys.size // 2, np.uint64)])
        self._keys[start : self.size] = fresh
        if self.size * _SLOTS_PER_KEY > self._slots.size:
            self._slots = np.zeros(1 << (self.size * _SLOTS_PER_KEY).bit_length(), np.int32)
            start = 1
        codes = np.arange(start, self.size, dtype=np.int32)
        slots = self._home(self._keys[start : self.size])
        while codes.size:
            free = self._slots[slots] == 0
            self._slots[slots[free]] = codes[free]  # of several that want one slot, one gets it
            lost = self._slots[slots] != codes
            codes, slots = codes[lost], (slots[lost] + 1) % self._slots.size
