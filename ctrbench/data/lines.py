"""Reads unquoted text of a known layout, in blocks of whole lines. This is the fast reader."""

import codecs
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import MAX_LINE_BYTES, Layout
from ctrbench.data.files import Member, reading
from ctrbench.specs.errors import InputError

BLOCK_BYTES = 16 << 20
_ONE_BYTE = b"\x1f"  # stands in for a longer separator, which Polars cannot split on


def blocks(member: Member) -> Iterator[bytes]:
    """The member's bytes, cut after line ends."""
    while True:
        with reading(member.title):
            block = member.stream.read(BLOCK_BYTES)
            rest = member.stream.readline(MAX_LINE_BYTES + 1)
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"{member.title} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes.")
        if not block:
            return
        yield (block + rest).removeprefix(codecs.BOM_UTF8)


def read_layout(member: Member, layout: Layout) -> Iterator[Chunk]:
    line = 1
    for block in blocks(member):
        if layout.header and line == 1:
            header, _, block = block.partition(b"\n")
            _check_header(member, layout, header)
            line += 1
        if block:
            chunk, lines = _parse(block, member.title, line, layout)
            line += lines
            yield chunk


def _check_header(member: Member, layout: Layout, header: bytes) -> None:
    expected = layout.separator.join(layout.columns)
    if header.strip().lower() != expected.lower().encode():
        raise InputError(f"{member.title}, line 1: expected the header {expected!r}, found {header[:200]!r}.")


def _parse(block: bytes, file: str, first: int, layout: Layout) -> tuple[Chunk, int]:
    """The block's rows, and its number of lines."""
    if layout.encoding != "utf-8":
        block = block.decode(layout.encoding).encode()
    separator = layout.separator.encode()
    if len(separator) > 1:
        block, separator = block.replace(separator, _ONE_BYTE), _ONE_BYTE

    def read(text: bytes, numbers: tuple[str, ...]) -> pl.DataFrame:
        schema = {name: pl.Float64 if name in numbers else pl.String for name in layout.columns}
        return pl.read_csv(text, has_header=False, separator=separator.decode(), quote_char=None, schema=schema)

    # Polars refuses a long row but pads a short one, so the separators are counted.
    with suppress(pl.exceptions.PolarsError):
        frame = read(block, layout.numbers)
        if np.count_nonzero(np.frombuffer(block, np.uint8) == separator[0]) == frame.height * (frame.width - 1):
            return Chunk.at(frame, file, first), frame.height

    # Something is off: skip empty lines, find a ragged one, and leave numbers as text for the parser to point at.
    lines = block.removesuffix(b"\n").split(b"\n")
    filled = {number: line for number, line in enumerate(lines, first) if line.strip()}
    for number, line in filled.items():
        if (found := line.count(separator) + 1) != len(layout.columns):
            raise InputError(f"{file}, line {number}: expected {len(layout.columns)} columns, found {found}.")
    try:
        frame = read(b"\n".join(filled.values()), ())
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{file}, from line {first} on: {error}") from error
    return Chunk(frame, file, np.fromiter(filled, np.int64)), len(lines)
