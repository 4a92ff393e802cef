"""Reads a chunk's columns as labels, text, numbers and lists, and points at the first value that is not one."""

import numpy as np
import polars as pl

from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import MAX_LIST_LENGTH, FieldRule

LABELS = {"1": 1, "1.0": 1, "1,0": 1, "+1": 1, "true": 1, "yes": 1}
LABELS |= {"0": 0, "0.0": 0, "0,0": 0, "-1": 0, "-1.0": 0, "false": 0, "no": 0}


def text(column: pl.Series) -> pl.Series:
    return column.cast(pl.String)


def labels(chunk: Chunk, name: str) -> np.ndarray:
    column = text(chunk.frame[name])
    read = column.replace_strict(LABELS, default=None, return_dtype=pl.Int8)
    chunk.refuse(name, read.is_null(), "Labels must be 0/1, -1/1, true/false or yes/no.")
    return read.to_numpy()


def numbers(chunk: Chunk, name: str, decimal: str) -> pl.Series:
    column = chunk.frame[name]
    read = column.cast(pl.Float64, strict=False)
    chunk.refuse(name, read.is_null() & column.is_not_null(), "That is not a number.")
    return read


def items(chunk: Chunk, rule: FieldRule) -> tuple[pl.Series, np.ndarray]:
    """All rows' items, one after another, and each row's count. An empty list counts as one null item."""
    lists = text(chunk.frame[rule.column]).str.split(rule.separator or "|")
    lengths = lists.list.len().fill_null(0).clip(1)
    chunk.refuse(rule.column, lengths > MAX_LIST_LENGTH, f"A list may have at most {MAX_LIST_LENGTH:,} items.")
    return lists.explode(empty_as_null=True), lengths.to_numpy()


def category(chunk: Chunk, rule: FieldRule) -> pl.Series:
    return text(chunk.frame[rule.column])
