"""Reads a CSV or TSV file as people save it: finds the header and the separator, and tidies the cells."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import polars as pl

from ctrbench.data.chunk import Chunk, plain_name
from ctrbench.data.encoding import MAX_COLUMNS, Layout
from ctrbench.data.lines import decode, read_blocks
from ctrbench.specs.errors import InputError

HEADER_LINES = 50  # the header must be among this many first lines
UNNAMED = "unnamed column"
_SEPARATORS = ",\t;|"


def read_delimited(first: bytes, rest: Iterator[bytes], file: str, wanted: list[str]) -> Iterator[Chunk] | None:
    """Rows under the line that names the most `wanted` columns, or None if no line names any."""
    lines = head_lines(first, file)
    found = _find_header(lines, {plain_name(name) for name in wanted})
    if found is None:
        return None
    index, separator = found
    names = _names(split_cells(lines[index], separator), f"{file}, line {index + 1}")
    body = b"".join(first.split(b"\n", index + 1)[index + 1 :])
    return map(tidy, read_blocks(chain([body], rest), file, index + 2, Layout(names, separator, quoted=True)))


def head_lines(block: bytes, file: str) -> list[str]:
    return decode(b"\n".join(block.split(b"\n", HEADER_LINES)[:HEADER_LINES]), file, 1).split("\n")


def sniff(lines: list[str]) -> tuple[str, list[str]]:
    """The separator, and the first full row's cells, of text in which no column's name is known."""
    filled = [line[:10_000] for line in lines if line.strip()] or [""]
    separator = ","
    with suppress(csv.Error):
        separator = (
            csv.Sniffer().sniff("\n".join(filled[-20:]).replace('"', "").replace("'", ""), _SEPARATORS).delimiter
        )
    rows = [split_cells(line, separator) for line in lines if line.strip()] or [[]]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    return separator, next(row for row in rows if len(row) == width)


def split_cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return [
            cell.strip() for cell in next(csv.reader([line.rstrip(" \r")], delimiter=separator, skipinitialspace=True))
        ]
    return []


def _find_header(lines: list[str], wanted: set[str]) -> tuple[int, str] | None:
    """The header's index and separator. The names settle both, which a sniffer cannot do under a title."""
    best, found = (0, False), None
    for index, line in enumerate(lines):
        separators = sorted(_SEPARATORS, key=line.count, reverse=True)
        below = lines[index + 1] if index + 1 < len(lines) else ""
        if len(line.split()) == len(below.split()) and not any(mark in line + below for mark in ",\t;"):
            separators.append(" ")
        for separator in separators:
            cells = [cell for cell in split_cells(line, separator) if cell]
            score = (len(wanted.intersection(map(plain_name, cells))), len(cells) > 1)
            if score[0] and score > best:
                best, found = score, (index, separator)
        if best[1]:
            break
    return found


def _names(cells: list[str], place: str) -> tuple[str, ...]:
    while not cells[-1]:
        cells.pop()
    names = tuple(cell or f"{UNNAMED} {number}" for number, cell in enumerate(cells, 1))
    check_columns(names, place)
    return names


def check_columns(names: Sequence[str], place: str) -> None:
    check_width(len(names), place)
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{place}: two columns are called {name!r}. Rename one.")
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise InputError(f"{place}: the column {name!r} would be taken for a pattern of names. Rename it.")


def check_width(columns: int, place: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{place}: {columns:,} columns are more than the limit of {MAX_COLUMNS:,}.")


def tidy(chunk: Chunk) -> Chunk:
    """Strip the cells, and leave out empty rows and the header's repeats, as in files joined end to end."""
    frame = strip_cells(chunk.frame)
    named = [pl.nth(place).eq_missing(name) for place, name in enumerate(frame.columns) if UNNAMED not in name]
    no_data = frame.select(pl.all_horizontal(pl.all().is_null()) | pl.all_horizontal(named)).to_series()
    return replace(chunk, frame=frame, skipped=int(no_data.sum())).filter(~no_data.to_numpy())


def strip_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without its padding, with accents in their composed form (NFC), and null where nothing is left."""
    text = pl.col(pl.String)
    accented = [own.name for own in frame.select((text.str.len_bytes() != text.str.len_chars()).any()) if own.item()]
    frame = frame.with_columns(frame[name].str.normalize("NFC") for name in accented)
    stripped = text.str.strip_chars()
    return frame.with_columns(pl.when(stripped != "").then(stripped).name.keep())
