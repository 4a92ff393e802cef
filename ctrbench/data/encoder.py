"""Encodes raw rows as `prepare` did, from the three files that a data set and each of its runs hold."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
import pyarrow as pa

from ctrbench.data import scaling, times, values
from ctrbench.data.chunk import Chunk, peek
from ctrbench.data.encoding import ENCODING_FILE, Encoding, FieldRule
from ctrbench.data.files import Files
from ctrbench.data.inference import settle_decimal
from ctrbench.data.lookup import Lookup
from ctrbench.data.table import TableReader, title_of
from ctrbench.data.vocabulary import read_vocabulary
from ctrbench.data.writer import Encoded, Ragged, to_arrow
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import DATA_FORMAT, VOCABULARY_FILE, Dataset
from ctrbench.specs.stored import read_json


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
        self._lookups = {
            name: Lookup(field, known[name]) for name, field in self._fields.items() if name not in numbers
        }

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
            ids = self._lookups[rule.name].ids(text)
            stored[field.id_column] = ids if lengths is None else Ragged(ids, lengths)
        return to_arrow(stored)

    def doubts(self) -> list[str]:
        """A sentence on each field whose values so far may be written differently from the training rows."""
        return [f"{name!r} {doubt}." for name, lookup in self._lookups.items() if (doubt := lookup.doubt())]

    def _columns(self) -> list[str]:
        return list(dict.fromkeys(rule.column for rule in self.encoding.fields))


def _with_own_time_format(rule: FieldRule, head: Chunk) -> FieldRule:
    if not rule.part:
        return rule
    text = values.written(head, rule.column)
    try:
        found = times.detect(text, True, rule.time_format)
    except InputError as error:
        raise InputError(
            f"{head.file}: {rule.column!r} may have the day, the month or the year first. Write dates as 2024-03-01."
        ) from error
    if found != rule.time_format and found in times.UNITS and rule.time_format in times.UNITS:
        cause = f"That looks like {found}, and the run was trained on {rule.time_format}. Write times in that unit."
        head.refuse(rule.column, text.is_not_null(), cause)
    return replace(rule, time_format=found or rule.time_format)
