"""The options of `prepare`, declared once. Importing this loads neither Polars nor pydantic."""

# `option` only calls `field`.
# ruff: noqa: RUF009

from dataclasses import dataclass
from pathlib import Path

from ctrbench.specs.settings import option


@dataclass(frozen=True)
class PrepareOptions:
    """How to read, sample and split rows. None and () leave the choice to the data set or to inference."""

    source: Path | None = option("A local archive, folder or file to use in place of a built-in data set's download.")
    name: str | None = option("The name to store it under (default: the data set's or the file's).")
    rows: str | None = option("Keep a seeded uniform sample of this many rows, or all.")
    split: str | None = option("random, time or group (default: time when there is a time column, else random).")
    seed: int = option("Seed of the sample and the split.", 0)
    label: str | None = option("The column that says whether a row was clicked.")
    time: str | None = option("The column that says when a row happened.")
    group: str | None = option("The column that names a row's user, or none (default: one named like user_id).")
    weight: str | None = option("The column of row weights, for logs with down-sampled negatives.")
    score: str | None = option("A column of production probabilities, to compare models with.")
    valid: Path | None = option("Your own validation rows. Needs --test.")
    test: Path | None = option("Your own test rows. Needs --valid.")
    columns: tuple[str, ...] = option("Names for the columns of a file without a header, separated by commas.", ())
    categories: tuple[str, ...] = option("Columns to read as categories, separated by commas.", ())
    numbers: tuple[str, ...] = option("Columns to read as numbers, separated by commas.", ())
    lists: tuple[str, ...] = option("Columns to read as lists, separated by commas.", ())
    ignore: tuple[str, ...] = option("Columns to leave out, separated by commas.", ())
    time_format: str | None = option("How times are written, where that is unclear: dmy, mdy, unix-s or %y%m%d%H, say.")
    decimal: str | None = option("The decimal mark, . or , where numbers such as 1,234 are ambiguous.")
    max_values: int | None = option("Keep only this many of each field's most frequent values.")
    config: Path | None = option("A TOML file with any of these options. Flags win over it.")
