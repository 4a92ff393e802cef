"""Decides, from the options and a table's first rows, what each of its columns is."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from ctrbench.data import kinds, numerals, times
from ctrbench.data.chunk import HEAD_ROWS, Chunk, find_column, require_column
from ctrbench.data.delimited import UNNAMED
from ctrbench.data.encoding import Encoding, FieldRule, NumberRule, TimePart, time_parts
from ctrbench.data.options import PrepareOptions
from ctrbench.specs.errors import InputError

LABEL_NAMES = ["label", "click", "clicked", "is_click", "is_clicked", "target", "y"]
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "day", "hour", "at", "epoch", "created", "when"}
_EVENT_WORDS = _TIME_WORDS | {"event", "impression", "request", "log", "shown", "served", "utc", "unix", "ms"}
_OTHER_TIMES = ("birth", "dob", "sign", "regist", "join", "release", "install", "expir", "publish", "first", "last")


@dataclass
class Inferred:
    encoding: Encoding
    declared: set[str]  # columns whose kind the user gave
    ignored: dict[str, str]  # with the reason
    notes: dict[str, str] = field(default_factory=dict)


def infer(head: Chunk, options: PrepareOptions, as_written: bool) -> Inferred:
    """`as_written` takes text columns for categories, where the format has already said so."""
    names = head.frame.columns
    given = {"time": options.time, "group": options.group, "weight": options.weight, "score": options.score}
    roles = {role: require_column(name, names) for role, name in given.items() if name}
    roles["label"] = require_column(options.label, names) if options.label else _find_label(head)
    stated = {"category": options.categories, "number": options.numbers, "list": options.lists, "": options.ignore}
    pairs = {(require_column(name, names), kind) for kind, columns in stated.items() for name in columns}
    exclusive = {name: role for role, name in roles.items() if role in ("label", "weight", "score")}
    for uses in (Counter(roles.values()), Counter([*(name for name, _ in pairs), *exclusive])):
        if (most := uses.most_common(1)[0])[1] > 1:
            raise InputError(f"The options give the column {most[0]!r} two different uses. Keep one.")
    declared = dict(pairs)

    numeric = [name for name in names if name not in declared or declared[name] == "number"]
    decimal = options.decimal or settle_decimal(head, [name for name in numeric if not kinds.named_as_id(name)], None)
    result = Inferred(Encoding((), roles["label"]), {name for name in declared if declared[name]}, {})
    formats = {}
    for name in names:
        required, open_to_guess = name == roles.get("time"), name not in (*declared, *roles.values())
        if (required or open_to_guess) and (time_format := _time_format(head, name, options, required)):
            formats[name] = time_format
    rules: list[FieldRule] = []
    for name in (name for name in names if name not in exclusive):
        if reason := _reason_to_ignore(head, name, declared, options.split == "group" and name == roles.get("group")):
            result.ignored[name] = reason
        elif name in formats and name not in declared:
            rules += _time_rules(name, formats[name])
        elif rule := _rule(head, name, declared.get(name), decimal, as_written or name == roles.get("group"), result):
            rules.append(rule)
    if repeated := [name for name, count in Counter(rule.name for rule in rules).items() if count > 1]:
        raise InputError(f"A time's part would be called {repeated[0]!r}, like another column. Rename or --ignore it.")
    time = roles.get("time") or (
        _event_time(head, formats) if options.split in (None, "time") and not options.test else None
    )
    result.encoding = Encoding(
        tuple(rules),
        roles["label"],
        time,
        formats.get(time or ""),
        roles.get("group"),
        roles.get("weight"),
        roles.get("score"),
        decimal=decimal,
    )
    return result


def settle_decimal(head: Chunk, names: list[str], usual: str | None) -> str:
    """The decimal mark that the columns prove; else the usual one; else the point, if nothing depends on it."""
    mark, doubtful = numerals.decimal_mark([head.frame[name] for name in names if head.frame[name].dtype == pl.String])
    if doubtful and not (mark or usual):
        cause = "The comma may mark thousands or decimals. Pass --decimal . or --decimal , to say which is decimal."
        head.refuse(doubtful, head.frame[doubtful].str.contains(","), cause)
    return mark or usual or "."


def _find_label(head: Chunk) -> str:
    found = [column for name in LABEL_NAMES if (column := find_column(name, head.frame.columns))]
    if len(found) != 1:
        raise InputError(f"{head.file}: say with --label which is the label: {', '.join(found or head.frame.columns)}.")
    return found[0]


def _is_scalar(column: pl.Series) -> bool:
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration))


def _time_format(head: Chunk, name: str, options: PrepareOptions, required: bool) -> str | None:
    column = head.frame[name]
    named = required or (bool(_TIME_WORDS.intersection(kinds.words(name)[-2:])) and not kinds.named_as_id(name))
    usual = options.time_format if named or options.time_format in ("dmy", "mdy") else None
    try:
        found = times.detect(times.as_text(column), named, usual) if _is_scalar(column) else None
    except InputError as error:
        raise InputError(f"{head.file}: {error}") from error
    if required and not found and not options.time_format:
        if _is_scalar(column) and times.as_text(column).cast(pl.Float64, strict=False).count() == column.len():
            return times.COUNTER
        head.refuse(name, column.is_not_null(), "Cannot tell how this time is written. Pass --time-format.")
    return found or (options.time_format if required else None)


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


def _reason_to_ignore(head: Chunk, name: str, declared: dict[str, str], splits_groups: bool) -> str | None:
    column = head.frame[name]
    if name in declared:
        return None if declared[name] else "by --ignore"
    if splits_groups:
        return "no group of the training split is in the others"
    if name.startswith((UNNAMED, "Unnamed: ", "__index_level_")):
        return "it has no name"
    if not _is_scalar(column.explode() if isinstance(column.dtype, pl.List | pl.Array) else column):
        return f"its type is {column.dtype}"
    return None


def _rule(head: Chunk, name: str, kind: str | None, decimal: str, is_id: bool, result: Inferred) -> FieldRule | None:
    column = head.frame[name]
    if column.dtype.is_nested():
        return FieldRule(name, "list", name, ",")
    text = times.as_text(column)
    if kind is None and not (is_id and not column.dtype.is_float()):
        is_number, result.notes[name] = kinds.is_number(name, text, decimal if column.dtype == pl.String else ".")
        kind = "number" if is_number else None
    if kind == "number":
        return FieldRule(name, "number", name, number=NumberRule())
    if kind != "category" and not is_id and (separator := kinds.list_separator(text, declared=kind == "list")):
        result.notes[name] = f"items separated by {separator!r}"
        return FieldRule(name, "list", name, separator)
    if kind is None:
        if text.n_unique() == HEAD_ROWS:
            result.ignored[name] = "a row id: no value repeats"
            return None
        cause = "A spreadsheet has rounded this id. Export the column as text, or leave it out with --ignore."
        if column.dtype == pl.String:
            head.refuse(name, text.str.contains(r"^\d[.,]\d+E\+[1-9]\d$"), cause)
    return FieldRule(name, "category", name)
