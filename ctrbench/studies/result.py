"""What a study found, as plain values. Reporting sees nothing else, and this module imports nothing heavy.

Every number is finite; what is unknown is None. Every string is plain text, for each output to escape.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

STUDY_FORMAT = 1


@dataclass(frozen=True)
class Estimate:
    """A value and, where one can be given, its 95% interval. The interval is symmetric about the value."""

    value: float
    low: float | None = None
    high: float | None = None


Cell = Estimate | str | int | float | None


@dataclass(frozen=True)
class Column:
    """How a column's cells read. Any column may hold None (empty) or a string (such as "failed").

    | kind | cell | reads as |
    |---|---|---|
    | text | str | left-aligned, and may wrap |
    | count | int or float | 1,234,567 |
    | number | float or Estimate | 0.7712, or 0.7712 ± 0.0040 |
    | delta | float or Estimate | the same with its sign always shown |
    | p | float | 0.031, or <0.001 |
    """

    key: str  # its name in CSV and JSON
    title: str
    kind: Literal["text", "count", "number", "delta", "p"] = "number"
    digits: int = 4  # after the point, for number and delta


@dataclass(frozen=True)
class Row:
    cells: tuple[Cell, ...]  # one per column
    strong: bool = False  # set in bold; the table's notes say what that means


@dataclass(frozen=True)
class Table:
    name: str  # unique among a study's tables, and safe in a file name
    title: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()  # sentences to print under it

    def records(self) -> list[dict[str, Any]]:
        """One flat mapping per row. A column of estimates becomes KEY, KEY_low and KEY_high."""
        records: list[dict[str, Any]] = [{} for _ in self.rows]
        for index, column in enumerate(self.columns):
            cells = [row.cells[index] for row in self.rows]
            has_intervals = any(isinstance(cell, Estimate) for cell in cells)
            for record, cell in zip(records, cells, strict=True):
                parts = (cell.value, cell.low, cell.high) if isinstance(cell, Estimate) else (cell, None, None)
                suffixes = ("", "_low", "_high") if has_intervals else ("",)
                record.update({column.key + suffix: part for suffix, part in zip(suffixes, parts, strict=False)})
        return records


@dataclass(frozen=True)
class Series:
    """One line. Where its estimates have intervals, they are a band around it."""

    label: str
    x: tuple[float, ...]
    y: tuple[Estimate, ...]
    dashed: bool = False  # a dashed line has the colour of the solid one before it


@dataclass(frozen=True)
class Lines:
    name: str  # unique among a study's plots, and safe in a file name
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    x_ticks: tuple[float, ...] = ()  # empty: any
    log_x: bool = False
    diagonal: bool = False  # draw y = x for reference
    kind: Literal["lines"] = "lines"


@dataclass(frozen=True)
class Point:
    label: str
    estimate: Estimate
    strong: bool = False


@dataclass(frozen=True)
class Forest:
    """Labelled estimates from top to bottom, each a dot with its interval, and a vertical line at zero."""

    name: str
    title: str
    x_label: str
    points: tuple[Point, ...]
    strong_label: str = ""  # what a strong point means, for the legend
    kind: Literal["forest"] = "forest"


@dataclass(frozen=True)
class Heatmap:
    """A square matrix whose rows and columns share their labels."""

    name: str
    title: str
    x_label: str
    y_label: str
    labels: tuple[str, ...]
    values: tuple[tuple[float, ...], ...]  # values[row][column], row 0 at the top
    value_label: str
    kind: Literal["heatmap"] = "heatmap"


Plot = Lines | Forest | Heatmap


@dataclass(frozen=True)
class StudyResult:
    name: str  # such as compare-criteo-1a2b3c: the same study of the same runs always gets the same name
    title: str
    tables: tuple[Table, ...]  # the main one first
    plots: tuple[Plot, ...] = ()
    notes: tuple[str, ...] = ()  # on the data, the settings and the method: true of every table
    failures: tuple[str, ...] = ()  # one sentence per failed run, with its cause
    environment: dict[str, str] = field(default_factory=dict)  # of the runs
    document: dict[str, Any] = field(default_factory=dict)  # what --json prints
    command: str = ""  # filled in by the caller
