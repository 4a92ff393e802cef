"""Reads a chunk's columns as labels, text, numbers and lists, and points at the first value that is not one."""

import numpy as np
import polars as pl

from ctrbench.data import numerals, times
from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import MAX_LIST_LENGTH, FieldRule

_CLICK = r"(?i)^(\+?1([.,]0+)?|true|yes)$"
_NO_CLICK = r"(?i)^((0|-1)([.,]0+)?|false|no)$"


def is_scalar(column: pl.Series) -> bool:
    """Whether the column's values can be written as text."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration))


def text(chunk: Chunk, name: str) -> pl.Series:
    """A column as text. Whole floats, which is how data frames hold ids with gaps, lose their ".0"."""
    column = chunk.frame[name]
    if not is_scalar(column):
        chunk.refuse(name, column.is_not_null(), f"A {column.dtype} cannot be read here. Leave it out with --ignore.")
        return pl.Series(name, [None] * column.len(), pl.String)
    if column.dtype.is_float():
        limit = 2**53 if column.dtype == pl.Float64 else 2**24
        column = column.fill_nan(None)
        chunk.refuse(name, column.abs() > limit, "An id this large has lost digits as a float. Store it as text.")
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def written(chunk: Chunk, name: str) -> pl.Series:
    """A column as text in which to look for numbers and times, so floats of any size stay as they are."""
    return times.as_text(chunk.frame[name]) if is_scalar(chunk.frame[name]) else text(chunk, name)


def labels(chunk: Chunk, name: str) -> np.ndarray:
    column = text(chunk, name)
    seen = column.unique(maintain_order=True).drop_nulls()
    clicks, others = (seen.filter(seen.str.contains(pattern)).to_list() for pattern in (_CLICK, _NO_CLICK))
    if column.has_nulls() or len(clicks) + len(others) < seen.len():
        shown = ", ".join(repr(value[:20]) for value in seen.head(8)) + (", ..." if seen.len() > 8 else "")
        cause = f"Labels must be 0/1, -1/1, true/false or yes/no. Values seen: {shown or 'none'}."
        chunk.refuse(name, ~column.is_in(clicks + others).fill_null(False), cause)
    minus, zero = ([value for value in others if value.startswith(start)] for start in "-0")
    if minus and zero:
        chunk.refuse(name, column.is_in(minus), "Labels must be 0/1 or -1/1, and this column has both -1 and 0.")
    return column.is_in(clicks).to_numpy().astype(np.int8)


def numbers(chunk: Chunk, name: str, decimal: str) -> np.ndarray:
    """A column as float64, with NaN for missing."""
    column = chunk.frame[name]
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        cells = text(chunk, name)
        column = numerals.parse(cells, decimal)
        if column.null_count() > cells.null_count():
            cause = f"That is not a number with the decimal mark {decimal!r}. See --decimal, --categories and --ignore."
            chunk.refuse(name, column.is_null() & ~numerals.is_missing(cells), cause)
    read = column.cast(pl.Float64).to_numpy()
    if (infinite := np.isinf(read)).any():
        chunk.refuse(name, pl.Series(infinite), "A number must be finite, or empty where it is unknown.")
    return read


def bounded(chunk: Chunk, name: str, decimal: str, high: float, cause: str) -> np.ndarray:
    """Numbers from 0 to `high` with none missing, as float32."""
    read = numbers(chunk, name, decimal)
    chunk.refuse(name, pl.Series(~((read >= 0) & (read <= high))), cause)
    return read.astype(np.float32)


def weights(chunk: Chunk, name: str, decimal: str) -> np.ndarray:
    return bounded(chunk, name, decimal, 1e12, "A weight must be a number from 0 to 1e12.")


def items(chunk: Chunk, rule: FieldRule) -> tuple[pl.Series, np.ndarray]:
    """All rows' items, one after another, and each row's count. An empty list counts as one null item."""
    column = chunk.frame[rule.column]
    if isinstance(column.dtype, pl.List | pl.Array):
        lists = column.cast(pl.List(pl.String)).list.eval(pl.element().str.normalize("NFC"))
    else:
        lists = split_list(text(chunk, rule.column), rule.separator or ",")
    item = pl.element().str.strip_chars()
    lists = lists.list.eval(item.filter(item != ""))
    lengths = lists.list.len().fill_null(0).clip(1)
    chunk.refuse(rule.column, lengths > MAX_LIST_LENGTH, f"A list may have at most {MAX_LIST_LENGTH:,} items.")
    return lists.explode(empty_as_null=True), lengths.to_numpy()


def split_list(column: pl.Series, separator: str) -> pl.Series:
    """Split text, which may be in brackets with quoted items, as Python and JSON write lists."""
    inside = column.str.extract(r"(?s)^[\[{](.*)[\]}]$")
    lists = inside.fill_null(column).str.split(separator)
    if inside.count():
        lists = lists.list.eval(pl.element().str.replace(r"""^\s*(?:"(.*)"|'(.*)')\s*$""", "${1}${2}"))
    return lists


def moments(chunk: Chunk, name: str, time_format: str) -> pl.DataFrame:
    """A column's times: see `times.parse`."""
    cells = written(chunk, name)
    read = times.parse(cells, time_format)
    cause = f"That is not a time in the format {time_format!r}. See --time-format, --categories and --ignore."
    chunk.refuse(name, read["local"].is_null() & ~numerals.is_missing(cells), cause)
    if time_format in times.UNITS:
        cause = f"As {time_format} that is in 1970, so it seems to be in another unit. Write all times in one unit."
        chunk.refuse(name, times.in_a_larger_unit(read["local"], time_format), cause)
    return read


def category(chunk: Chunk, rule: FieldRule) -> pl.Series:
    if rule.part is None or rule.time_format is None:
        return text(chunk, rule.column)
    local = moments(chunk, rule.column, rule.time_format)["local"].dt
    part = local.hour() if rule.part == "hour" else local.weekday()
    return (part >= 6 if rule.part == "weekend" else part).cast(pl.Int8).cast(pl.String)
