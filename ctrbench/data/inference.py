"""Decides, from the options and a table's first rows, what each of its columns is."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from ctrbench.data import kinds, numerals, times, values
from ctrbench.data.chunk import HEAD_ROWS, Chunk, find_column, require_column
from ctrbench.data.delimited import UNNAMED
from ctrbench.data.encoding import Encoding, FieldRule, NumberRule, TimePart, time_parts
from ctrbench.data.options import PrepareOptions
from ctrbench.specs.errors import InputError

LABEL_NAMES = ["label", "click", "clicked", "is_click", "is_clicked", "target", "y"]
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "day", "hour", "at", "epoch", "created", "when"}
_EVENT_WORDS = _TIME_WORDS | {"event", "impression", "request", "log", "shown", "served", "utc", "unix", "ms"}
_OTHER_TIMES = ("birth", "dob", "sign", "regist", "join", "release", "install", "expir", "publish", "first", "last")
_NOT_FIELDS = ("label", "weight", "score")
_IGNORED = "ignored"


@dataclass(frozen=True)
class Inferred:
    encoding: Encoding
    declared: set[str]  # columns whose kind the user gave
    ignored: dict[str, str]  # columns that are left out, with the reason
    notes: dict[str, str]  # on close calls


def infer(head: Chunk, options: PrepareOptions, typed: bool) -> Inferred:
    """`typed` says that the file's format settles the kinds: floats are numbers, and text is a category."""
    roles, declared = _stated(head, options)
    names = [name for name in head.frame.columns if name not in map(roles.get, _NOT_FIELDS)]
    numeric = [name for name in head.frame.columns if declared.get(name, "number") == "number"]
    decimal = options.decimal or settle_decimal(head, [name for name in numeric if not kinds.named_as_id(name)], None)
    formats = {}
    for name in names:
        required, open_to_guess = name == roles.get("time"), name not in (*declared, *roles.values())
        if (required or open_to_guess) and (time_format := _time_format(head, name, options, required)):
            formats[name] = time_format
    needs_time = "time" not in roles and options.split in (None, "time") and not options.test
    if needs_time and (time := _event_time(head, formats)):
        roles["time"] = time

    rules, ignored, notes = list[FieldRule](), {}, {}
    for name in names:
        column, kind = head.frame[name], declared.get(name)
        if reason := _reason_to_ignore(column, kind, options.split == "group" and name == roles.get("group")):
            ignored[name] = reason
        elif name in formats and not kind:
            rules += _time_rules(name, formats[name])
        else:
            if not kind and (typed or name == roles.get("group")):
                kind = "number" if typed and column.dtype.is_float() else "category"
            rule, notes[name] = _rule(head, name, kind, decimal)
            if rule.kind == "category" and not kind and column.n_unique() == HEAD_ROWS:
                ignored[name] = "a row id: no value repeats"
            else:
                rules.append(rule)
    if repeated := [name for name, count in Counter(rule.name for rule in rules).items() if count > 1]:
        raise InputError(f"A time's part would be called {repeated[0]!r}, like another column. Rename or --ignore it.")
    time_format = formats.get(roles.get("time", ""))
    encoding = Encoding(tuple(rules), time_format=time_format, decimal=decimal, layout=None, sparse=None, **roles)
    return Inferred(encoding, set(declared), ignored, notes)


def _stated(head: Chunk, options: PrepareOptions) -> tuple[dict[str, str], dict[str, str]]:
    """The column that has each role, and the kind of each column that the options name."""
    names = head.frame.columns
    given = {"time": options.time, "group": options.group, "weight": options.weight, "score": options.score}
    roles = {role: require_column(name, names) for role, name in given.items() if name}
    roles["label"] = require_column(options.label, names) if options.label else _find_label(head)
    stated = {
        "category": options.categories,
        "number": options.numbers,
        "list": options.lists,
        _IGNORED: options.ignore,
    }
    pairs = {(require_column(name, names), kind) for kind, columns in stated.items() for name in columns}
    taken = [name for role, name in roles.items() if role in _NOT_FIELDS]
    for uses in (Counter(roles.values()), Counter([*(name for name, _ in pairs), *taken])):
        name, count = uses.most_common(1)[0]
        if count > 1:
            raise InputError(f"The options give the column {name!r} two different uses. Keep one.")
    return roles, dict(pairs)


def settle_decimal(head: Chunk, names: list[str], usual: str | None) -> str:
    """The decimal mark that the columns prove; else the usual one; else the point, if nothing depends on it."""
    mark, doubtful = numerals.decimal_mark([head.frame[name] for name in names if head.frame[name].dtype == pl.String])
    if doubtful and not (mark or usual):
        cause = "That mark may set off thousands or decimals. Name the decimal mark: --decimal . or --decimal ,"
        head.refuse(doubtful, head.frame[doubtful].str.contains("[.,]"), cause)
    return mark or usual or "."


def _find_label(head: Chunk) -> str:
    found = [column for name in LABEL_NAMES if (column := find_column(name, head.frame.columns))]
    if len(found) != 1:
        raise InputError(f"{head.file}: say with --label which is the label: {', '.join(found or head.frame.columns)}.")
    return found[0]


def _time_format(head: Chunk, name: str, options: PrepareOptions, required: bool) -> str | None:
    column = head.frame[name]
    named = required or (bool(_TIME_WORDS.intersection(kinds.words(name)[-2:])) and not kinds.named_as_id(name))
    usual = options.time_format if named or options.time_format in ("dmy", "mdy") else None
    try:
        found = times.detect(times.as_text(column), named, usual) if values.is_scalar(column) else None
    except InputError as error:
        raise InputError(f"{head.file}: {error}") from error
    if found or not (required or kinds.words(name)[-1:] in (["timestamp"], ["ts"])):
        return found
    if required and options.time_format:
        return options.time_format
    if values.is_scalar(column) and times.as_text(column).cast(pl.Float64, strict=False).count() == column.len():
        return times.COUNTER
    if required:
        head.refuse(name, column.is_not_null(), "Cannot tell how this time is written. Pass --time-format.")
    return None


def _time_rules(name: str, time_format: str) -> tuple[FieldRule, ...]:
    parts: dict[str, tuple[TimePart, ...]] = {"clock": ("hour",), times.COUNTER: ()}
    return time_parts(name, time_format, *parts.get(time_format, ("hour", "weekday")))


def _event_time(head: Chunk, formats: dict[str, str]) -> str | None:
    """The column that says when each row happened, as opposed to when its user was born or its click came."""
    candidates = [
        name
        for name, time_format in formats.items()
        if time_format != "clock"
        and not any(word.startswith(_OTHER_TIMES) for word in kinds.words(name))
        and numerals.is_missing(times.as_text(head.frame[name])).sum() < head.frame.height / 10
    ]
    likely = [name for name in candidates if _EVENT_WORDS.issuperset(kinds.words(name))] or candidates
    if len(likely) > 1:
        raise InputError(f"{head.file} has several times: {', '.join(likely)}. Say with --time which to split by.")
    return likely[0] if likely else None


def _reason_to_ignore(column: pl.Series, kind: str | None, splits_groups: bool) -> str | None:
    if kind:
        return "by --ignore" if kind == _IGNORED else None
    if splits_groups:
        return "no group of the training split is in the others"
    if column.name.startswith((UNNAMED, "Unnamed: ", "__index_level_")):
        return "it has no name"
    if not values.is_scalar(column.explode() if isinstance(column.dtype, pl.List | pl.Array) else column):
        return f"its type is {column.dtype}"
    return None


def _rule(head: Chunk, name: str, kind: str | None, decimal: str) -> tuple[FieldRule, str]:
    """The field of a column whose kind may be known, and a note on the choice."""
    column = head.frame[name]
    if isinstance(column.dtype, pl.List | pl.Array):
        return FieldRule(name, "list", name, ","), ""
    text = times.as_text(column) if values.is_scalar(column) else values.text(head, name)
    is_text = column.dtype == pl.String
    is_number, note = (kind == "number", "") if kind else kinds.is_number(name, text, decimal if is_text else ".")
    if is_number:
        return FieldRule(name, "number", name, number=NumberRule()), note
    if kind != "category" and (separator := kinds.list_separator(text, declared=kind == "list")):
        return FieldRule(name, "list", name, separator), f"items separated by {separator!r}"
    if is_text and not kind:
        cause = "A spreadsheet has rounded this id. Export the column as text, or leave it out with --ignore."
        head.refuse(name, text.str.contains(r"^\d[.,]\d+E\+[1-9]\d$"), cause)
    return FieldRule(name, "category", name), note
