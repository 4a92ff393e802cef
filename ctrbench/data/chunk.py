"""A piece of raw rows that knows where it came from."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from ctrbench.specs.errors import InputError, check_name
from ctrbench.specs.schema import Split

CHUNK_ROWS = 65_536
HEAD_ROWS = 50_000  # how many of the first rows show what a table's columns hold


@dataclass(frozen=True)
class Chunk:
    frame: pl.DataFrame
    file: str
    places: np.ndarray  # each row's number in the file
    unit: str = "line"  # what those numbers count
    split: Split | None = None  # set where the source comes already split
    skipped: int = 0  # rows left out because all their cells are empty, or repeat the header
    categorical: frozenset[str] = frozenset()  # text columns that the source stores as categories

    @classmethod
    def at(cls, frame: pl.DataFrame, file: str, first: int, unit: str = "line") -> Self:
        return cls(frame, file, np.arange(first, first + frame.height), unit)

    def filter(self, keep: np.ndarray) -> Self:
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), places=self.places[keep])

    def select(self, names: Iterable[str]) -> Self:
        """Just these columns, under these names, however the file spells and orders them."""
        try:
            found = {name: require_column(name, self.frame.columns) for name in names}
        except InputError as error:
            raise InputError(f"{self.file} lacks a column. {error}") from error
        return replace(self, frame=pl.DataFrame([self.frame[own].alias(name) for name, own in found.items()]))

    def refuse(self, column: str, bad: pl.Series, cause: str) -> None:
        """Raise for the first row that `bad` marks, if there is one."""
        if bad.any():
            row = bad.arg_true()[0]
            value = self.frame[column].slice(row, 1).to_list()[0]
            shown = "empty" if value is None else repr(str(value)[:60])
            raise InputError(f"{self.file}, {self.unit} {self.places[row]}: {column!r} is {shown}. {cause}")


def plain_name(name: str) -> str:
    """A column's name without what people vary: letter case, padding, and spaces or hyphens for underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def find_column(name: str, columns: list[str]) -> str | None:
    if name in columns:
        return name
    alike = [column for column in columns if plain_name(column) == plain_name(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: list[str]) -> str:
    return find_column(name, columns) or check_name("column", name, columns)


def peek(chunks: Iterator[Chunk], title: str) -> tuple[Chunk, Iterator[Chunk]]:
    """The first `HEAD_ROWS` rows that fit one frame, and all the chunks again."""
    taken: list[Chunk] = []
    chunks = (chunk for chunk in chunks if chunk.frame.height)
    for chunk in chunks:
        taken.append(chunk)
        if sum(each.frame.height for each in taken) >= HEAD_ROWS:
            break
    if not taken:
        raise InputError(f"{title} holds no rows.")
    alike = [chunk for chunk in taken if chunk.frame.schema == taken[0].frame.schema]
    frame = pl.concat(chunk.frame for chunk in alike).head(HEAD_ROWS)
    places = np.concatenate([chunk.places for chunk in alike])[:HEAD_ROWS]
    file = taken[0].file if alike[-1].file == taken[0].file else f"a part of {title}"
    return Chunk(frame, file, places, taken[0].unit, categorical=taken[0].categorical), chain(taken, chunks)
