"""The columns that are not fields: label, time, group, weight, score and truth."""

from pathlib import Path

import numpy as np

from ctrbench.data import values
from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import Encoding
from ctrbench.data.interner import Interner
from ctrbench.data.spool import Spool
from ctrbench.data.users import names_nobody
from ctrbench.data.writer import Encoded

EXTRAS = ("weight", "group", "score", "truth")


class Roles:
    """Takes in chunks like a field's column, and gives them back as the stored columns."""

    def __init__(self, encoding: Encoding, scratch: Path, by_time: bool) -> None:
        self._encoding, self._scratch = encoding, scratch
        self.extras = tuple(role for role in EXTRAS if getattr(encoding, role))
        read = ("label", *self.extras, *(["time"] if by_time else []))
        self._spools = {role: Spool(scratch / role) for role in read}
        self._groups = Interner()
        self._chunks = 0

    def add(self, chunk: Chunk) -> None:
        for role, spool in self._spools.items():
            spool.append(self._read(chunk, role, getattr(self._encoding, role)))
        self._chunks += 1

    def _read(self, chunk: Chunk, role: str, column: str) -> np.ndarray:
        if role == "label":
            return values.labels(chunk, column)
        if role == "group":
            return self._groups.add(values.text(chunk, column))
        if role == "time":
            order = values.moments(chunk, column, self._encoding.time_format or "ymd")["order"]
            chunk.refuse(column, order.is_null(), "A split by time needs every row's time. See --split random.")
            return order.to_numpy()
        if role == "weight":
            return values.weights(chunk, column, self._encoding.decimal)
        return values.bounded(chunk, column, self._encoding.decimal, 1, "A score must be a probability, from 0 to 1.")

    def whole(self, role: str) -> np.ndarray:
        return np.concatenate([self._spools[role][chunk] for chunk in range(self._chunks)])

    def number_groups(self, kept: np.ndarray, bounds: np.ndarray) -> None:
        """Number the kept rows' groups in the order of their text. A row without a group is a group of its own."""
        codes = self.whole("group")
        names, rows = self._groups.values(), np.bincount(codes[kept], minlength=self._groups.size)
        present = np.concatenate([[False], (rows[1:] > 0) & ~names_nobody(names, rows[1:])])
        order = names.arg_sort().to_numpy() + 1
        order = order[present[order]]
        numbers = np.zeros(self._groups.size, np.int32)
        numbers[order] = np.arange(order.size)
        groups = numbers[codes]
        alone = np.flatnonzero(kept & ~present[codes])
        groups[alone] = order.size + np.arange(alone.size)
        self._spools["group"] = Spool(self._scratch / "numbered groups")
        for piece in np.split(groups, bounds):
            self._spools["group"].append(piece)

    def encode(self, chunk: int, rows: np.ndarray) -> Encoded:
        return {role: self._spools[role][chunk].take(rows) for role in ("label", *self.extras)}

    def labels(self, chunk: int, rows: np.ndarray) -> np.ndarray:
        return self._spools["label"][chunk].take(rows)
