"""Reads delimited text of a known layout, in blocks of whole lines."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from ctrbench.data.chunk import Chunk
from ctrbench.data.encoding import MAX_LINE_BYTES, Layout
from ctrbench.data.files import Member, reading
from ctrbench.specs.errors import InputError

BLOCK_BYTES = 16 << 20
_ONE_BYTE = "\x1f"  # stands in for a longer separator, which neither parser can split on


def blocks(member: Member) -> Iterator[bytes]:
    """The member's bytes, cut after line ends."""
    while True:
        with reading(member.title):
            block = member.stream.read(BLOCK_BYTES) + member.stream.readline(MAX_LINE_BYTES + 1)
        if not block:
            return
        if b"\n" not in block:
            block = block.replace(b"\r", b"\n")
        start = 0
        while len(block) - start > MAX_LINE_BYTES:
            start = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
            if not start:
                raise InputError(f"{member.title} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes.")
        yield block.removeprefix(codecs.BOM_UTF8)


def decode(block: bytes, file: str, first: int, encoding: str = "utf-8") -> str:
    try:
        return block.decode(encoding)
    except UnicodeDecodeError as error:
        line = first + block.count(b"\n", 0, error.start)
        raise InputError(f"{file}, line {line}: this is not UTF-8 text. Save the table as UTF-8 CSV.") from error


def read_layout(member: Member, layout: Layout) -> Iterator[Chunk]:
    return read_blocks(blocks(member), member.title, 1, layout)


def read_blocks(text: Iterable[bytes], file: str, line: int, layout: Layout) -> Iterator[Chunk]:
    """Parse blocks of rows, of which the first starts at `line`."""
    separator = layout.separator if len(layout.separator) == 1 else _ONE_BYTE
    unfinished = b""
    for block in filter(None, text):
        if layout.encoding != "utf-8":
            block = decode(block, file, line, layout.encoding).encode()
        if separator != layout.separator:
            block = block.replace(layout.separator.encode(), separator.encode())
        frame = None if unfinished else _parse_regular(block, separator, layout)
        if frame is not None:
            yield Chunk.at(frame, file, line)
            line += frame.height
        else:
            chunk, line, unfinished = _parse_by_row(unfinished + block, file, line, separator, layout)
            yield chunk
        if len(unfinished) > MAX_LINE_BYTES:
            break
    if unfinished:
        raise InputError(f"{file}, line {line}: a quote opens here and never closes.")


def _parse_regular(block: bytes, separator: str, layout: Layout) -> pl.DataFrame | None:
    """The quick way, which gives up unless every line is one whole row."""
    quoted = layout.quoted and b'"' in block
    if quoted and (f'{separator} "'.encode() in block or block.count(b'"') % 2):
        return None
    schema = {name: pl.Float64 if name in layout.numbers else pl.String for name in layout.columns}
    with suppress(pl.exceptions.PolarsError):
        rows = pl.scan_csv(
            block, has_header=False, separator=separator, quote_char='"' if quoted else None, schema=schema
        )
        frame = rows.collect(engine="in-memory")
        # Polars refuses a long row but pads a short one, so the separators are counted.
        separators = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(separator))
        if quoted:
            inside = frame.select(pl.col(pl.String).str.count_matches(separator, literal=True).sum())
            separators -= sum(inside.row(0))
            if frame.height != block.count(b"\n") + (not block.endswith(b"\n")):
                return None
        if separators == frame.height * (frame.width - 1):
            return frame
    return None


def _parse_by_row(block: bytes, file: str, first: int, separator: str, layout: Layout) -> tuple[Chunk, int, bytes]:
    """The slow way: skips empty lines, follows quotes across lines, and points at a row of the wrong width.

    Also returns the next line's number, and the start of a row whose quotes the block leaves open.
    """
    lines = io.StringIO(decode(block, file, first), newline="").readlines()
    quote = '"' if layout.quoted else None
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=layout.quoted, strict=True)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    width, rows, places, done = len(layout.columns), [], [], 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and _are_whole_rows(lines[done : reader.line_num], separator, width):
                raise InputError(
                    f"{file}, line {first + done}: a quote opens here and closes on line "
                    f"{first + reader.line_num - 1}, which would make one row of lines that each look like a row. "
                    "Remove the stray quotes, or save the table as Parquet."
                )
            if len(cells) == width > 1 or "".join(cells).strip():
                if not _fill_a_row(cells, width):
                    raise InputError(f"{file}, line {first + done}: expected {width} columns, found {len(cells)}.")
                rows.append(cells[:width])
                places.append(first + done)
            done = reader.line_num
    except csv.Error as error:
        if "unexpected end of data" not in str(error):
            raise InputError(f"{file}, line {first + done}: the quotes of this row do not match ({error}).") from error
    frame = pl.DataFrame(rows, dict.fromkeys(layout.columns, pl.String), orient="row")
    chunk = Chunk(frame.with_columns(pl.all().replace("", None)), file, np.array(places, np.int64))
    return chunk, first + done, "".join(lines[done:]).encode()


def _fill_a_row(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether nearly all the lines would be rows if their quotes were plain text."""
    whole = [_fill_a_row(line.split(separator), width) for line in lines if line.strip()]
    return sum(whole) >= 0.9 * len(whole)
