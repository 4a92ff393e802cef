"""Times as logs write them.

A format is the order of a date's parts (`ymd`, `dmy`, `mdy`, `yy-mm-dd`), `clock` for a time of day alone, `unix-s`,
`unix-ms`, `unix-us`, `unix-ns`, `excel` for a spreadsheet's day count, or a strftime pattern.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from ctrbench.data.numerals import is_missing
from ctrbench.specs.errors import InputError, check_name

COUNTER = "counter"  # any number that grows with time, such as a day's index; it orders rows and has no parts
_MICROSECONDS = {"unix-s": 1e6, "unix-ms": 1e3, "unix-us": 1.0, "unix-ns": 1e-3, "excel": 86_400e6}
UNITS = tuple(_MICROSECONDS)
_EXCEL_1970 = 25_569
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_DATES = {
    "ymd": _CLEAR_DATES,
    "dmy": (*_CLEAR_DATES, "%d %m %Y", "%d %m %y"),
    "mdy": (*_CLEAR_DATES, "%m %d %Y", "%m %d %y"),
    "yy-mm-dd": (*_CLEAR_DATES, "%y %m %d"),
    "clock": ("",),
}
DATE_ORDERS = ("dmy", "mdy", "yy-mm-dd")  # the ways to read a date such as 01/02/03
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10}
_ZONE_HOURS |= {"MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_WRITTEN = (
    r"(?i)^\[?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.*?)(?:(?:^|[T:_]|[\s,]+(?:at )?)"
    r"(?<h>[01]?\d|2[0-3]):(?<m>[0-5]\d)(?::(?<s>[0-5]\d(?:[.,]\d+)?))?\s*(?<half>am|pm)?"
    rf"\s*(?<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?<sign>[-+])(?<zh>\d\d):?(?<zm>\d\d)?(?: [a-z]{3,5}| \(.*\)|\[.*\])?)?(?<year> \d{4})?\]?)?$"
)
_BASIC_ISO = (r"^(\d{4})(\d\d)(\d\d)[T _-](\d\d):?(\d\d):?(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}")
_COMPACT = ("%Y%m%d", "%y%m%d%H", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_PLAUSIBLE = (datetime(1990, 1, 1), datetime(2070, 1, 1))


def check_format(time_format: str) -> str:
    if "%" not in time_format:
        return check_name("time format", time_format, [*_DATES, *_MICROSECONDS])
    try:
        datetime.strptime(_PLAUSIBLE[0].replace(tzinfo=UTC).strftime(time_format), time_format)
    except (ValueError, re.error) as error:
        raise InputError(f"--time-format {time_format} is not a pattern that strptime reads: {error}.") from error
    return time_format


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


def in_a_larger_unit(local: pl.Series, time_format: str) -> pl.Series:
    """Marks Unix times that fall in 1970, but would be recent in another unit, as seconds taken for ms are."""
    micros, marked = local.cast(pl.Int64).cast(pl.Float64), pl.repeat(False, local.len(), eager=True)
    low, high = pl.Series(_PLAUSIBLE).dt.epoch("us")
    for name, unit in _MICROSECONDS.items():
        if name.startswith("unix") and unit > _MICROSECONDS[time_format]:
            marked |= (micros * (unit / _MICROSECONDS[time_format])).is_between(low, high)
    return marked


def _spread(column: pl.Series, read: pl.DataFrame) -> pl.DataFrame:
    return column.to_frame("text").join(read, "text", "left", maintain_order="left")


def _strptime(text: str | None, patterns: tuple[str, ...]) -> datetime | None:
    for pattern in patterns if text is not None else ():
        with suppress(ValueError, re.error):
            return datetime.strptime(text or "", pattern).replace(tzinfo=None)
    return None


def _parse_written(distinct: pl.Series, patterns: tuple[str, ...]) -> tuple[pl.Series, pl.Series]:
    """Dates are few, so Python reads each one. Clocks are many, so Polars reads those."""
    parts = distinct.str.replace(*_BASIC_ISO).str.extract_groups(_WRITTEN).struct.unnest()
    dates = (parts["date"] + parts["year"].fill_null("")).str.replace(r"(\d)(?:st|nd|rd|th)\b", "${1}")
    dates = dates.str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()
    known = dates.unique().drop_nulls()
    days = pl.Series([_strptime(text, patterns) for text in known], dtype=pl.Datetime("us"))

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("h")).otherwise(number("h") % 12 + 12 * (half == "pm").cast(pl.Int64))
    named = pl.col("zone").str.to_uppercase().replace_strict(_ZONE_HOURS, default=0, return_dtype=pl.Float64)
    shift = (number("zh") + number("zm") / 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    clock, zone = parts.select(
        clock=((hour * 3600 + number("m") * 60 + number("s")) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")),
        zone=((named + shift) * 3.6e9).round().cast(pl.Int64),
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
        if time_format in UNITS or time_format not in (*_DATES, usual):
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
    if best not in DATE_ORDERS:
        return best
    orders = _likely_orders(sample, [order for order in DATE_ORDERS if shares[order] == shares[best]])
    if usual in orders:
        return usual
    if len(orders) > 1:
        raise InputError(
            f"{column.name!r} holds dates such as {sample[0]!r}, in which "
            f"{'the year' if 'yy-mm-dd' in orders else 'the day or the month'} may come first. "
            f"Pass {' or '.join(f'--time-format {order}' for order in orders)}."
        )
    return orders[0]


def _likely_orders(dates: pl.Series, fitting: list[str]) -> list[str]:
    """Points rule out the month first. The year first is ruled out if it spreads the dates over far more time."""
    if "dmy" in fitting and dates.str.contains(r"^\d+\.\d+\.").all():
        fitting = [order for order in fitting if order != "mdy"]
    spans = {order: np.ptp(parse(dates, order)["order"].drop_nulls().to_numpy()) for order in fitting}
    return [order for order in fitting if order != "yy-mm-dd" or spans[order] <= 2 * min(spans.values())]
