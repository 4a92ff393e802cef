"""Times as logs write them.

A format is the order of a date's parts (`ymd`, `dmy`, `mdy`), `clock` for a time of day alone, `unix-s`, `unix-ms`,
`unix-us`, `unix-ns`, `excel` for a spreadsheet's day count, or a strftime pattern.
"""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from ctrbench.data.numerals import is_missing
from ctrbench.specs.errors import InputError, check_name

COUNTER = "counter"  # any number that grows with time, such as a day's index; it orders rows and has no parts
_MICROSECONDS = {"unix-s": 1e6, "unix-ms": 1e3, "unix-us": 1.0, "unix-ns": 1e-3, "excel": 86_400e6}
_EXCEL_1970 = 25_569
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_DATES = {
    "ymd": _CLEAR_DATES,
    "dmy": (*_CLEAR_DATES, "%d %m %Y", "%d %m %y"),
    "mdy": (*_CLEAR_DATES, "%m %d %Y", "%m %d %y"),
    "clock": ("",),
}
_WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.*?)(?:(?:^|T|[\s,]+(?:at )?)"
    r"(?<h>[01]?\d|2[0-3]):(?<m>[0-5]\d)(?::(?<s>[0-5]\d(?:[.,]\d+)?))?\s*(?<half>am|pm)?"
    r"\s*(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zh>\d\d):?(?<zm>\d\d)?)?)?$"
)
_COMPACT = ("%Y%m%d", "%y%m%d%H", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_PLAUSIBLE = (datetime(1990, 1, 1), datetime(2070, 1, 1))


def check_format(time_format: str) -> str:
    return time_format if "%" in time_format else check_name("time format", time_format, [*_DATES, *_MICROSECONDS])


def as_text(column: pl.Series) -> pl.Series:
    return (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)


def parse(column: pl.Series, time_format: str) -> pl.DataFrame:
    """`local`, the time as written, and `order`, microseconds that allow for its zone. Null where it does not parse."""
    distinct = column.unique().rename("text")
    offset = pl.zeros(distinct.len(), pl.Int64, eager=True)
    if time_format == COUNTER:
        count = distinct.cast(pl.Float64, strict=False).fill_nan(None)
        return _spread(column, pl.DataFrame({"text": distinct, "local": count, "order": count}))
    if time_format in _MICROSECONDS:
        count = distinct.str.replace(",", ".").cast(pl.Float64, strict=False) - (time_format == "excel") * _EXCEL_1970
        micros = (count * _MICROSECONDS[time_format] / 1e3).round() * 1e3
        local = micros.set(micros.abs() > 2e17, None).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    elif time_format in _DATES:
        local, offset = _parse_written(distinct, _DATES[time_format])
    else:
        local = pl.Series([_strptime(text, (time_format,)) for text in distinct], dtype=pl.Datetime("us"))
    return _spread(column, pl.DataFrame({"text": distinct, "local": local, "order": local.cast(pl.Int64) - offset}))


def _spread(column: pl.Series, read: pl.DataFrame) -> pl.DataFrame:
    return column.to_frame("text").join(read, "text", "left", maintain_order="left")


def _strptime(text: str | None, patterns: tuple[str, ...]) -> datetime | None:
    for pattern in patterns if text is not None else ():
        with suppress(ValueError, re.error):
            return datetime.strptime(text or "", pattern).replace(tzinfo=None)
    return None


def _parse_written(distinct: pl.Series, patterns: tuple[str, ...]) -> tuple[pl.Series, pl.Series]:
    """Dates are few, so Python reads each one. Clocks are many, so Polars reads those."""
    parts = distinct.str.extract_groups(_WRITTEN).struct.unnest()
    dates = (
        parts["date"].str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}").str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()
    )
    known = dates.unique().drop_nulls()
    days = pl.Series([_strptime(text, patterns) for text in known], dtype=pl.Datetime("us"))

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (half == "pm").cast(pl.Int64))
    clock, zone = parts.select(
        clock=((hour * 3600 + number("m") * 60 + number("s")) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")),
        zone=((number("zh") * 60 + number("zm")) * pl.when(pl.col("sign") == "-").then(-6e7).otherwise(6e7)).cast(
            pl.Int64
        ),
    )
    return dates.replace_strict(known, days, default=None, return_dtype=days.dtype) + clock, zone


def detect(column: pl.Series, named_as_time: bool, usual: str | None = None) -> str | None:
    """The format of a column of times, or None for any other column. Digits alone count only if `named_as_time`."""
    filled = column.filter(~is_missing(column)).unique(maintain_order=True)
    sample = filled.gather_every(filled.len() // 2_000 + 1)
    if sample.is_empty():
        return None

    def share(time_format: str, values: pl.Series = sample) -> float:
        local = parse(values, time_format)["local"]
        if time_format not in _DATES and time_format != usual:
            local = local.filter(local.is_between(*_PLAUSIBLE))
        return local.count() / values.len()

    if usual and share(usual) == 1:
        return usual
    if sample.head(50).str.contains(r"^\d+([.,]\d+)?$").all():
        compact = [p for p in _COMPACT if (sample.str.len_bytes() == len(_PLAUSIBLE[0].strftime(p))).all()]
        fitting = (name for name in (*compact, *_MICROSECONDS) if share(name) >= 0.99)
        return next(fitting, None) if named_as_time else None
    if not any(share(order, sample.head(20)) > 0.5 for order in _DATES):
        return None
    shares = {order: share(order) for order in _DATES}
    best = max(shares, key=lambda order: shares[order])
    if shares[best] < 0.9 or (not named_as_time and not sample.str.contains(r"\d{4}|[:/A-Za-z]").all()):
        return None
    if best == "dmy" and shares["mdy"] == shares["dmy"] and not sample.str.contains(r"^\d+\.\d+\.").all():
        raise InputError(
            f"{column.name!r} holds dates such as {sample[0]!r}, in which the day or the month may come first. "
            "Pass --time-format dmy or --time-format mdy."
        )
    return best
