"""One class for each kind of field. Each takes in chunks, fits on the training rows, then encodes the chunks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ctrbench.data import scaling, values
from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import FieldRule, NumberRule
from ctrbench.data.interner import Interner
from ctrbench.data.spool import Spool
from ctrbench.data.writer import Encoded, Ragged, from_array, to_array
from ctrbench.specs.schema import FIRST_VALUE, MISSING, RARE, Field

QUANTILE_SAMPLE = 200_000  # training values, evenly spaced

Rows = Iterable[np.ndarray]  # for each chunk, the positions of the rows that count


@dataclass(frozen=True)
class Fitted:
    rule: FieldRule
    field: Field
    vocabulary: pl.DataFrame  # value and count, in order of id
    # Of the training split, and before any cap on the vocabulary:
    distinct: int
    filled: int
    missing: int


class Column(ABC):
    def __init__(self, rule: FieldRule, decimal: str, scratch: Path) -> None:
        self.rule = rule
        self._decimal = decimal
        self._codes = Spool(scratch.with_suffix(".codes"))
        self._field = Field(rule.name, rule.kind, ())

    @abstractmethod
    def add(self, chunk: Chunk) -> None: ...

    @abstractmethod
    def fit(self, train: Rows, kept: Rows, max_values: int | None) -> Fitted: ...

    @abstractmethod
    def encode(self, chunk: int, rows: np.ndarray) -> Encoded:
        """The stored columns for these rows of a chunk."""

    def first_ids(self, chunk: int, rows: np.ndarray) -> np.ndarray:
        """One id for each row: of a list, its first."""
        ids = self.encode(chunk, rows)[self._field.id_column]
        return ids.items[np.cumsum(ids.lengths) - ids.lengths] if isinstance(ids, Ragged) else ids

    def _rank(self, names: pl.Series, counts: np.ndarray, max_values: int | None) -> tuple[Fitted, np.ndarray]:
        """Rank values by count, ties by their own order. `counts` starts with that of missing values.

        Also returns the id for each entry of `counts`.
        """
        seen = np.flatnonzero(counts[1:])
        seen = seen[_sorting(names.gather(seen))]
        ranked = seen[np.argsort(-counts[1:][seen], kind="stable")][:max_values]
        ids = np.full(counts.size, RARE, np.int32)
        ids[0] = MISSING
        ids[ranked + 1] = np.arange(FIRST_VALUE, FIRST_VALUE + ranked.size)
        vocabulary = pl.DataFrame({"value": names.gather(ranked).cast(pl.String), "count": counts[ranked + 1]})
        frequencies = tuple((count, size) for size, count in vocabulary["count"].rle().struct.unnest().iter_rows())
        field = replace(self._field, frequencies=frequencies)
        return Fitted(self.rule, field, vocabulary, seen.size, int(counts[1:].sum()), int(counts[0])), ids


class CategoryColumn(Column):
    def __init__(self, rule: FieldRule, decimal: str, scratch: Path) -> None:
        super().__init__(rule, decimal, scratch)
        self._interner = Interner()

    def add(self, chunk: Chunk) -> None:
        self._codes.append_codes(self._interner.add(values.category(chunk, self.rule)))

    def fit(self, train: Rows, kept: Rows, max_values: int | None) -> Fitted:
        names, self._interner = self._interner.values().rechunk(), Interner()
        counts = np.zeros(names.len() + 1, np.int64)
        for chunk, rows in enumerate(train):
            np.add.at(counts, self._chosen(chunk, rows), 1)
        fitted, self._ids = self._rank(names, counts, max_values)
        return fitted

    def encode(self, chunk: int, rows: np.ndarray) -> Encoded:
        return {self._field.id_column: self._ids.take(self._codes[chunk].take(rows))}

    def _chosen(self, chunk: int, rows: np.ndarray) -> np.ndarray:
        return self._codes[chunk].take(rows)


class ListColumn(CategoryColumn):
    def __init__(self, rule: FieldRule, decimal: str, scratch: Path) -> None:
        super().__init__(rule, decimal, scratch)
        self._lengths = Spool(scratch.with_suffix(".lengths"))

    def add(self, chunk: Chunk) -> None:
        items, lengths = values.items(chunk, self.rule)
        self._codes.append_codes(self._interner.add(items))
        self._lengths.append_codes(lengths)

    def fit(self, train: Rows, kept: Rows, max_values: int | None) -> Fitted:
        longest = max(int(self._lengths[chunk].take(rows).max(initial=1)) for chunk, rows in enumerate(kept))
        self._field = replace(self._field, max_length=longest)
        return super().fit(train, kept, max_values)

    def encode(self, chunk: int, rows: np.ndarray) -> Encoded:
        return {self._field.id_column: Ragged(self._ids.take(self._codes[chunk]), self._lengths[chunk]).take(rows)}

    def _chosen(self, chunk: int, rows: np.ndarray) -> np.ndarray:
        return Ragged(self._codes[chunk], self._lengths[chunk]).take(rows).items


class NumberColumn(Column):
    """Each chunk keeps its own distinct values, so logarithms are taken once per value and memory stays level."""

    def __init__(self, rule: FieldRule, decimal: str, scratch: Path) -> None:
        super().__init__(rule, decimal, scratch)
        self._distinct = Spool(scratch.with_suffix(".distinct"))
        self._number = rule.number or NumberRule()

    def add(self, chunk: Chunk) -> None:
        codes, distinct = _factorise(values.numbers(chunk, self.rule.column, self._decimal))
        self._codes.append_codes(codes)
        self._distinct.append(distinct)

    def fit(self, train: Rows, kept: Rows, max_values: int | None) -> Fitted:
        if self._number.buckets == "quantile":
            self._number = scaling.fit_edges(self._number, self._sample(train))
        tallies = []

        def tallied() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for chunk, rows in enumerate(train):
                counts = np.bincount(self._codes[chunk].take(rows), minlength=1)[1:]
                seen = np.flatnonzero(counts)
                distinct = self._distinct[chunk][seen]
                tallies.append(_total(scaling.buckets(distinct, self._number), counts[seen]))
                yield distinct, counts[seen]

        self._number = scaling.fit_scale(self._number, tallied())
        self.rule = replace(self.rule, number=self._number)
        names, counts = _total(*map(np.concatenate, zip(*tallies, strict=True)))
        missing = sum(rows.size for rows in train) - counts.sum()
        fitted, _ = self._rank(pl.Series(names), np.concatenate([[missing], counts]), max_values)
        self._buckets = fitted.vocabulary["value"].cast(pl.Float64).to_numpy()
        return fitted

    def encode(self, chunk: int, rows: np.ndarray) -> Encoded:
        codes = self._codes[chunk].take(rows).astype(np.intp)
        ids, scaled = scaling.encode(np.concatenate([[np.nan], self._distinct[chunk]]), self._number, self._buckets)
        return {self._field.id_column: ids.take(codes), self._field.value_column: scaled.take(codes)}

    def _sample(self, train: Rows) -> np.ndarray:
        """Evenly spaced training values, not counting the missing ones."""
        present = sum(np.count_nonzero(self._codes[chunk].take(rows)) for chunk, rows in enumerate(train))
        step, passed, sample = present // QUANTILE_SAMPLE + 1, 0, []
        for chunk, rows in enumerate(train):
            codes = self._codes[chunk].take(rows)
            codes = codes[codes != 0]
            sample.append(self._distinct[chunk][codes[-passed % step :: step] - 1])
            passed += codes.size
        return np.concatenate(sample)


def _sorting(names: pl.Series) -> np.ndarray:
    """The order that sorts distinct values. Hashed ids of eight characters sort alike, and far quicker, as integers."""
    if names.dtype == pl.String:
        packed = names.cast(pl.Binary).bin.reinterpret(dtype=pl.UInt64, endianness="big")
        if not packed.has_nulls():
            return np.argsort(packed.to_numpy())
    return names.arg_sort().to_numpy()


def _factorise(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes, with 0 for NaN, and the value of each code from 1 on."""
    encoded = to_array(np.concatenate([[np.nan], x])).dictionary_encode()
    codes, distinct = from_array(encoded.indices, np.int32)[1:], from_array(encoded.dictionary, np.float64)[1:]
    return codes, distinct


def _total(names: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, inverse = np.unique(names, return_inverse=True)
    return distinct, np.bincount(inverse, counts).astype(np.int64)


COLUMNS: dict[str, type[Column]] = {"category": CategoryColumn, "list": ListColumn, "number": NumberColumn}
