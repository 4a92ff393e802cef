"""Writes scores piece by piece, as CSV, TSV or Parquet, into a file that appears whole or not at all."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from ctrbench.data.values import is_scalar
from ctrbench.specs.errors import InputError
from ctrbench.specs.stored import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^-\d+(\.\d+)?$"


def check_out(out: Path, inputs: list[Path]) -> None:
    if out.is_dir() or out.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise InputError(f"--out {out}: name a file that ends in .csv, .tsv or .parquet.")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} is one of the files to score, and would be lost. Choose another name.")


def write_scores(pieces: Iterable[pl.DataFrame], out: Path) -> int:
    """Returns how many ids were changed so that a spreadsheet does not run them."""
    try:
        with replacing(out) as draft:
            if separator := _SEPARATORS.get(out.suffix.lower()):
                return _write_text(pieces, draft, separator)
            _write_parquet(pieces, draft)
            return 0
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}") from error


def _write_text(pieces: Iterable[pl.DataFrame], path: Path, separator: str) -> int:
    changed = 0
    with path.open("wb") as file:
        for number, piece in enumerate(pieces):
            for column in piece:
                if not is_scalar(column):
                    raise InputError(
                        f"--id {column.name}: a {column.dtype} cannot be written as text. "
                        "Choose another column, or an --out that ends in .parquet."
                    )
            inert = [_inert(column) if column.dtype == pl.String else column for column in piece]
            changed += sum(int((own != piece[own.name]).sum()) for own in inert if own.dtype == pl.String)
            frame = pl.DataFrame(inert, schema=_inert(pl.Series(piece.columns)).to_list())
            frame.write_csv(file, separator=separator, include_header=number == 0)
    return changed


def _inert(text: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running text as a formula. Negative numbers need none."""
    return text.zip_with(~text.str.contains(_FORMULA) | text.str.contains(_NUMBER), "'" + text)


def _write_parquet(pieces: Iterable[pl.DataFrame], path: Path) -> None:
    tables = (piece.to_arrow() for piece in pieces)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as file:
        file.write_table(first)
        for table in tables:
            file.write_table(table)
