"""The columns that are not fields: label, time, group, weight, score and truth."""

from pathlib import Path

import numpy as np

from ctrbench.data import values
from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import Encoding
from ctrbench.data.interner import Interner
from ctrbench.data.spool import Spool
from ctrbench.data.writer import Encoded

EXTRAS = ("weight", "group", "score", "truth")


class Roles:
    """Takes in chunks like a field's column, and gives them back as the stored columns."""

    def __init__(self, encoding: Encoding, scratch: Path) -> None:
        self._encoding = encoding
        self.extras = tuple(role for role in EXTRAS if getattr(encoding, role))
        self._spools = {role: Spool(scratch / role) for role in ("label", *self.extras)}
        self._groups = Interner()
        self._chunks = 0

    def add(self, chunk: Chunk) -> None:
        for role, spool in self._spools.items():
            if column := getattr(self._encoding, role):
                spool.append(self._read(chunk, role, column))
        self._chunks += 1

    def _read(self, chunk: Chunk, role: str, column: str) -> np.ndarray:
        if role == "label":
            return values.labels(chunk, column)
        if role == "group":
            return self._groups.add(values.text(chunk.frame[column]))
        return values.numbers(chunk, column, self._encoding.decimal).to_numpy().astype(np.float32)

    def whole(self, role: str) -> np.ndarray:
        return np.concatenate([self._spools[role][chunk] for chunk in range(self._chunks)])

    def number_groups(self, kept: np.ndarray) -> np.ndarray:
        """Number the kept rows' groups in the order of their text. A row without a group is a group of its own."""
        codes = self.whole("group")
        present = np.zeros(self._groups.size, bool)
        present[codes[kept]] = True
        order = self._groups.values().arg_sort().to_numpy() + 1
        order = order[present[order]]
        numbers = np.zeros(self._groups.size, np.int32)
        numbers[order] = np.arange(order.size)
        groups = numbers[codes]
        alone = np.flatnonzero(kept & (codes == 0))
        groups[alone] = order.size + np.arange(alone.size)
        return groups

    def encode(self, chunk: int) -> Encoded:
        return {role: self._spools[role][chunk] for role in ("label", *self.extras) if role != "group"}
