"""How raw columns become fields: the content of `encoding.json`. Plain values, no Polars."""

from dataclasses import dataclass
from typing import Literal

from ctrbench.specs.schema import Kind

ENCODING_FILE = "encoding.json"

MAX_COLUMNS = 1_000
MAX_LIST_LENGTH = 1_000
MAX_LINE_BYTES = 1 << 20

TimePart = Literal["hour", "weekday", "weekend"]


@dataclass(frozen=True)
class NumberRule:
    """A number's bucket and scaled value. `edges`, `mean` and `std` are fitted on the training split."""

    buckets: Literal["quantile", "log-square"] = "quantile"
    already_scaled: bool = False
    edges: tuple[float, ...] = ()
    mean: float = 0.0
    std: float = 1.0


@dataclass(frozen=True)
class FieldRule:
    """Where one field comes from."""

    name: str
    kind: Kind
    column: str
    separator: str | None = None  # between a list's items
    part: TimePart | None = None  # for a category taken from a time
    time_format: str | None = None
    number: NumberRule | None = None


@dataclass(frozen=True)
class Layout:
    """Delimited text whose columns are known."""

    columns: tuple[str, ...]
    separator: str
    numbers: tuple[str, ...] = ()  # columns to parse at once, which is quicker
    encoding: str = "utf-8"
    quoted: bool = False


@dataclass(frozen=True)
class Sparse:
    """How libFM's index:value pairs become columns."""

    numbers: tuple[int, ...]  # index N is the number column xN
    positions: int  # the other indices are the columns field1 to fieldN, or with 0 the list `features`


@dataclass(frozen=True)
class Encoding:
    """The fields, and the raw columns that play a role other than being a field."""

    fields: tuple[FieldRule, ...]
    label: str
    time: str | None = None
    time_format: str | None = None
    group: str | None = None
    weight: str | None = None
    score: str | None = None
    truth: str | None = None
    decimal: str = "."
    layout: Layout | None = None  # of files without a header
    sparse: Sparse | None = None

    def columns(self) -> list[str]:
        """The raw columns that are read."""
        roles = (self.label, self.time, self.group, self.weight, self.score, self.truth)
        return list(dict.fromkeys(filter(None, (*roles, *(rule.column for rule in self.fields)))))


def categories(*names: str) -> tuple[FieldRule, ...]:
    return tuple(FieldRule(name, "category", name) for name in names)


def numbers(*names: str, rule: NumberRule) -> tuple[FieldRule, ...]:
    return tuple(FieldRule(name, "number", name, number=rule) for name in names)


def time_parts(column: str, time_format: str | None, *parts: TimePart) -> tuple[FieldRule, ...]:
    return tuple(
        FieldRule(f"{column}_{part}", "category", column, part=part, time_format=time_format) for part in parts
    )
