"""Reads libFM and libsvm text: a label, then index:value pairs."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from ctrbench.data.chunk import CHUNK_ROWS, Chunk
from ctrbench.data.delimited import check_width
from ctrbench.data.encoding import Sparse
from ctrbench.data.lines import decode

LABEL, LIST = "label", "features"
_PAIR = r"\d{1,18}:[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = rf"^(?:[^\s:]+(?:\s+|$))?(?:qid:\S+(?:\s+|$))?(?:{_PAIR}(?:\s+|$))*$"
_COMMENT = r"#.*"


def is_libfm(lines: list[str]) -> bool:
    rows = [row for line in lines if (row := re.sub(_COMMENT, "", line).strip())]
    return any(":" in row for row in rows) and all(
        re.match(rf"([-+.\d]+\s*)?(qid:|{_PAIR}(\s|$)|$)", row) for row in rows[:3]
    )


def read_pairs(text: Iterable[bytes], file: str) -> Iterator[Chunk]:
    """Chunks with the columns `row` (its text), `label`, `qid`, `index` and `value`."""
    line = 1
    for block in text:
        lines = pl.Series("row", decode(block, file, line).removesuffix("\n").split("\n"))
        for frame in lines.str.replace(_COMMENT, "").str.strip_chars().to_frame().iter_slices(CHUNK_ROWS):
            chunk = Chunk.at(frame, file, line).filter((frame["row"] != "").to_numpy())
            line += frame.height
            chunk.refuse("row", ~chunk.frame["row"].str.contains(_ROW), "Expected a label, then index:value pairs.")
            row = pl.col("row")
            pairs = row.str.replace(r"qid:\S+", "").str.extract_all(_PAIR)
            parsed = chunk.frame.with_columns(
                label=row.str.extract(r"^([^\s:]+)(?:\s|$)"),
                qid=row.str.extract(r"qid:(\S+)"),
                index=pairs.list.eval(pl.element().str.split(":").list.first().cast(pl.Int64)),
                value=pairs.list.eval(pl.element().str.split(":").list.last().cast(pl.Float64)),
            )
            yield Chunk(parsed, file, chunk.places)


def _long(chunk: Chunk) -> pl.DataFrame:
    """One row for each pair whose value is not 0."""
    pairs = chunk.frame.select("index", "value").with_row_index("row").explode("index", "value")
    return pairs.filter(pl.col("value") != 0)


def find_shape(head: Chunk, declared: Iterable[str]) -> Sparse:
    """Indices with values other than 1 are numbers. The rest are fields if each keeps to one position, else a list.

    Declaring a column `xN` makes index N a number, and declaring `features` makes a list.
    """
    pairs, names = _long(head), set(declared)
    numbers = {int(name[1:]) for name in names if re.fullmatch(r"x\d{1,18}", name)}
    numbers.update(pairs.filter(pl.col("value") != 1)["index"].unique())
    flags = pairs.filter(~pl.col("index").is_in(list(numbers)))
    flags = flags.with_columns(position=pl.int_range(pl.len()).over("row"))
    counts = flags["row"].unique_counts()
    even = counts.len() == head.frame.height and counts.n_unique() == 1
    in_place = even and flags.n_unique(["index", "position"]) == flags["index"].n_unique()
    shape = Sparse(tuple(sorted(numbers)), counts[0] if in_place and LIST not in names else 0)
    check_width(len(shape.numbers) + shape.positions, head.file)
    return shape


def to_columns(chunk: Chunk, shape: Sparse) -> Chunk:
    pairs = _long(chunk)
    is_number = pl.col("index").is_in(list(shape.numbers))
    rows = pl.int_range(chunk.frame.height, dtype=pl.UInt32, eager=True).alias("row")
    flags = pairs.filter(~is_number)
    if (odd := flags.filter(pl.col("value") != 1)).height:
        index = odd["index"][0]
        cause = f"Index {index} had no value but 1 in the first rows. Prepare with --numbers x{index}."
        chunk.refuse("row", rows == odd["row"][0], cause)
    by_row = flags.group_by("row").agg(pl.col("index").cast(pl.String))
    lists = rows.to_frame().join(by_row, "row", "left", maintain_order="left")["index"]
    if shape.positions:
        cause = f"The first rows had {shape.positions} indices of value 1 each. Prepare with --lists {LIST}."
        chunk.refuse("row", lists.list.len().ne_missing(shape.positions), cause)
        columns = [lists.list.get(place).alias(f"field{place + 1}") for place in range(shape.positions)]
    else:
        columns = [lists.alias(LIST)]
    by_index = pairs.filter(is_number).partition_by("index", as_dict=True)
    for index in shape.numbers:
        given = by_index.get((index,), pairs.clear())
        columns.append(pl.zeros(rows.len(), eager=True).scatter(given["row"], given["value"]).alias(f"x{index}"))
    stated = [chunk.frame[name] for name in (LABEL, "qid") if chunk.frame[name].count()]
    return Chunk(pl.DataFrame([*stated, *columns]), chunk.file, chunk.places)
