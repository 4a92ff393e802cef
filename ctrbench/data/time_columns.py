"""Finds a table's columns of times, and the one among them that says when each row happened."""

import re

import polars as pl

from ctrbench.data import kinds, numerals, times, values
from ctrbench.data.chunk import Chunk
from ctrbench.specs.errors import InputError

_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "day", "hour", "at", "epoch", "created", "when"}
_TIME_WORDS |= {"unix", "stamp", "tstamp"}
_EVENTS = {"event", "impression", "imp", "impr", "request", "req", "log", "logged", "shown", "served", "view", "viewed"}
_SURE_WORDS = _EVENTS | {"timestamp", "ts", "datetime", "unix", "epoch", "stamp", "tstamp"}
_PLAIN_WORDS = _TIME_WORDS | _EVENTS | {"utc", "local", "server", "s", "sec", "ms", "millis", "us", "ns"}
_DURATIONS = {"watch", "dwell", "play", "load", "run", "life", "up", "wait", "response", "elapsed", "spent"}
_OTHER_TIMES = ("birth", "dob", "sign", "regist", "join", "release", "install", "expir", "publish", "first", "last")
_STAGES = ("creat", "updat", "modif", "start", "end", "open", "since", "launch")
_GLUED = re.compile(rf"(.+?)(timestamp|time)|({'|'.join(sorted(_EVENTS | {'unix', 'epoch'}))})(date|ts|ms)")


def find_times(
    head: Chunk, kinds_given: dict[str, str | None], time: str | None, usual: str | None, needs_time: bool
) -> tuple[dict[str, str], str | None]:
    """The format of each column of times, and the rows' own time: `time`, or with `needs_time` the one that is found.

    `kinds_given` has the columns to look at, each with the kind that the user gave it, if any. That says how a column
    is used as a field, so it does not decide the split.
    """
    formats = {
        name: found
        for name, kind in kinds_given.items()
        if (name == time or not kind) and (found := _format(head, name, usual, name == time))
    }
    if needs_time and not time:
        names = [name for name, kind in kinds_given.items() if _is_plain(name) or kind in (None, kinds.IGNORED)]
        if event := _event_time(head, names, kinds_given, formats, usual):
            time = event[0]
            formats[time] = event[1]
    if usual and usual not in formats.values():
        if not time:
            raise InputError(f"{head.file}: --time-format {usual} fits no column. Correct it, or name one with --time.")
        formats[time] = usual
    return formats, time


def _words(name: str) -> list[str]:
    """As `kinds.words`, but eventtime gives event and time."""
    split = (glued.groups() if (glued := _GLUED.fullmatch(word)) else (word,) for word in kinds.words(name))
    return [word for parts in split for word in parts if word]


def _named_as_time(name: str) -> bool:
    words = _words(name)
    return bool(_TIME_WORDS.intersection(words[-2:])) and _DURATIONS.isdisjoint(words) and not kinds.named_as_id(name)


def _is_plain(name: str) -> bool:
    """Whether the name says "time" and names nothing but the row's own event."""
    return _named_as_time(name) and _PLAIN_WORDS.issuperset(_words(name))


def _is_sure(name: str) -> bool:
    """`imp_time` and `timestamp` are the row's time. `date` and `created_at` may be something else's."""
    words = _words(name)
    return _is_plain(name) and (not _SURE_WORDS.isdisjoint(words) or words == ["date", "time"])


def _is_of_something_else(name: str) -> bool:
    words = _words(name)
    of_a_thing = not (kinds.THINGS - {"session"}).isdisjoint(words)
    return any(word.startswith(_OTHER_TIMES + _STAGES * of_a_thing) for word in words)


def _filled(head: Chunk, name: str) -> pl.Series:
    text = values.written(head, name)
    return text.filter(~numerals.is_missing(text))


def _format(head: Chunk, name: str, usual: str | None, required: bool) -> str | None:
    if not (required or values.is_scalar(head.frame[name])):
        return None
    named, filled = required or _named_as_time(name), _filled(head, name)
    try:
        found = times.detect(filled, named, usual if named or usual in times.DATE_ORDERS else None)
    except InputError as error:
        raise InputError(f"{head.file}: {error}") from error
    if found or not (required or _words(name)[-1:] in (["timestamp"], ["ts"])):
        return found
    if filled.cast(pl.Float64, strict=False).count() == filled.len() > 0:
        return times.COUNTER
    if required and not usual:
        head.refuse(name, head.frame[name].is_not_null(), "Cannot tell how this time is written. Pass --time-format.")
    return usual if required else None


def _event_time(
    head: Chunk, names: list[str], kinds_given: dict[str, str | None], formats: dict[str, str], usual: str | None
) -> tuple[str, str] | None:
    """The column that says when each row happened, and its format: not when its user was born or its click came."""
    names = [name for name in names if values.is_scalar(head.frame[name]) and not _is_of_something_else(name)]
    for rank in ([name for name in names if _is_sure(name)], [name for name in names if not _is_sure(name)]):
        read = {name: _format(head, name, usual, False) if kinds_given[name] else formats.get(name) for name in rank}
        found = {
            name: time_format
            for name, time_format in read.items()
            if time_format and time_format != "clock" and (_is_plain(name) or _is_mostly_filled(head, name))
        }
        if len(found) > 1:
            raise InputError(
                f"{head.file} has several times: {', '.join(found)}. "
                "Say with --time which to split by, or pass --split random."
            )
        if found:
            return found.popitem()
        for name in rank:
            if not read[name] and kinds_given[name] != "number" and _may_be_a_time(head, name):
                cause = (
                    f"It is named like a time, but cannot be read as one. To split by it, pass --time {name}, and "
                    "--time-format unless it is a number that grows with time. "
                    "Otherwise name another --time, or pass --split random."
                )
                head.refuse(name, ~numerals.is_missing(values.written(head, name)), cause)
    return None


def _is_mostly_filled(head: Chunk, name: str) -> bool:
    return _filled(head, name).len() > 0.9 * head.frame.height


def _may_be_a_time(head: Chunk, name: str) -> bool:
    """Whether a column that does not parse is a time all the same. An hour, a weekday's name or a duration is not."""
    if not _named_as_time(name):
        return False
    filled = _filled(head, name)
    if _is_plain(name) and {"day", "hour"}.isdisjoint(_words(name)):
        timelike = r"^\d{5}|\d[^\d.,]+\d"
    elif _is_mostly_filled(head, name):
        timelike = r"\d{4}[^\d.,]+\d|\d[^\d.,]+\d{4}"
    else:
        return False
    return filled.str.contains(timelike).sum() > filled.len() / 2
