"""A piece of raw rows that knows where it came from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import Split

CHUNK_ROWS = 65_536


@dataclass(frozen=True)
class Chunk:
    frame: pl.DataFrame
    file: str
    places: np.ndarray  # each row's number in the file
    unit: str = "line"  # what those numbers count
    split: Split | None = None  # set where the source comes already split

    @classmethod
    def at(cls, frame: pl.DataFrame, file: str, first: int, unit: str = "line") -> Self:
        return cls(frame, file, np.arange(first, first + frame.height), unit)

    def filter(self, keep: np.ndarray) -> Self:
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), places=self.places[keep])

    def refuse(self, column: str, bad: pl.Series, cause: str) -> None:
        """Raise for the first row that `bad` marks, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.frame[column][row]
            shown = "empty" if value is None else repr(str(value)[:60])
            raise InputError(f"{self.file}, {self.unit} {self.places[row]}: {column!r} is {shown}. {cause}")
