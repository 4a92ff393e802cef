"""Encodes raw rows as `prepare` did, from the three files that a data set and each of its runs hold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from ctrbench.data import scaling, times, values
from ctrbench.data.chunk import Chunk, peek
from ctrbench.data.encoding import ENCODING_FILE, Encoding, FieldRule
from ctrbench.data.files import Files
from ctrbench.data.inference import settle_decimal
from ctrbench.data.interner import Interner
from ctrbench.data.table import TableReader, title_of
from ctrbench.data.vocabulary import read_vocabulary
from ctrbench.data.writer import Encoded, Ragged, to_arrow
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import DATA_FORMAT, FIRST_VALUE, MISSING, RARE, VOCABULARY_FILE, Dataset
from ctrbench.specs.stored import read_json


class _Lookup:
    """Text to id, for one field."""

    def __init__(self, known: pl.Series) -> None:
        self._interner = Interner()
        self._ids = np.full(known.len() + 2, RARE, np.int32)  # by code; the last is for unseen values
        self._ids[0] = MISSING
        self._ids[self._interner.add(known)] = np.arange(FIRST_VALUE, FIRST_VALUE + known.len())
        # Spreadsheets and data frames respell these two kinds of value, as TRUE and as 7.0.
        self._truths = known.filter(known.str.contains("^(?i:true|false)$")) if known.len() <= 3 else known.clear()
        self._whole = bool(known.head(100).str.contains(r"^-?\d+$").all())
        self._floats = bool(known.head(100).str.ends_with(".0").all())

    def __call__(self, text: pl.Series) -> np.ndarray:
        if not self._truths.is_empty():
            text = text.str.to_lowercase().replace_strict(self._truths.str.to_lowercase(), self._truths, default=text)
        elif self._whole:
            text = text.str.strip_suffix(".0")
        elif self._floats:
            text = text.str.strip_suffix(".0") + ".0"
        return self._ids.take(self._interner.find(text, self._ids.size - 1))


class Encoder:
    def __init__(self, folder: Path, min_count: int | None = None, drop: tuple[str, ...] = ()) -> None:
        """Values rarer than `min_count` (default: the data set's) count as unseen, and `drop` need not be in rows."""
        schema = Dataset.open(folder).schema
        stored = read_json(folder / ENCODING_FILE, Encoding, DATA_FORMAT)
        self.encoding = replace(stored, fields=tuple(rule for rule in stored.fields if rule.name not in drop))
        self._fields = {field.name: field for field in schema.fields if field.name not in drop}
        sizes = {name: field.size(min_count or schema.min_count) for name, field in self._fields.items()}
        known = read_vocabulary(folder / VOCABULARY_FILE, sizes)
        numbers = {name for name, field in self._fields.items() if field.kind == "number"}
        self._buckets = {name: known[name].cast(pl.Float64).to_numpy() for name in numbers}
        self._lookups = {name: _Lookup(known[name]) for name in known.keys() - numbers}
        self._expected = {  # the share of training values that the run knows
            name: sum(
                count * size for count, size in field.frequencies if count >= max(2, min_count or schema.min_count)
            )
            / max(1, sum(count * size for count, size in field.frequencies))
            for name, field in self._fields.items()
        }
        self._filled, self._known = Counter[str](), Counter[str]()

    def read(self, rows: Files | pl.DataFrame) -> Iterator[Chunk]:
        """The rows' chunks. Their first rows settle how this file writes numbers and times."""
        stored = self.encoding
        reader = TableReader(self._columns(), stored.layout, stored.sparse, may_lack=stored.label)
        head, chunks = peek(reader.read(rows), title_of(rows))
        head = head.select(self._columns())
        numbers = [rule.column for rule in stored.fields if rule.number]
        fields = tuple(_with_own_time_format(rule, head) for rule in stored.fields)
        self.encoding = replace(stored, fields=fields, decimal=settle_decimal(head, numbers, stored.decimal))
        return chunks

    def encode(self, chunk: Chunk) -> pa.Table:
        """The field columns of a prepared split."""
        chunk = chunk.select(self._columns())
        stored: Encoded = {}
        for rule in self.encoding.fields:
            field = self._fields[rule.name]
            if rule.number:
                x = values.numbers(chunk, rule.column, self.encoding.decimal)
                stored[field.id_column], stored[field.value_column] = scaling.encode(
                    x, rule.number, self._buckets[rule.name]
                )
                continue
            text, lengths = values.items(chunk, rule) if rule.kind == "list" else (values.category(chunk, rule), None)
            ids = self._lookups[rule.name](text)
            stored[field.id_column] = ids if lengths is None else Ragged(ids, lengths)
            self._filled[rule.name] += int(np.count_nonzero(ids))
            self._known[rule.name] += int(np.count_nonzero(ids >= FIRST_VALUE))
        return to_arrow(stored)

    def unfamiliar(self) -> list[str]:
        """Fields in which no value so far was known, although training suggests that most would be."""
        return [
            name
            for name, filled in self._filled.items()
            if filled >= 10 and not self._known[name] and self._expected[name] > 0.5
        ]

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(rule.column for rule in self.encoding.fields))


def _with_own_time_format(rule: FieldRule, head: Chunk) -> FieldRule:
    if not rule.part:
        return rule
    try:
        found = times.detect(times.as_text(head.frame[rule.column]), True, rule.time_format)
    except InputError as error:
        raise InputError(
            f"{head.file}: {rule.column!r} may have the day or the month first. Write the year first."
        ) from error
    return replace(rule, time_format=found or rule.time_format)
