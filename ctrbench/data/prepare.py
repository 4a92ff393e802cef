"""`prepare`: from a built-in data set's name, a path or a data frame to a stored data set."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ctrbench.data.catalogue import SOURCES
from ctrbench.data.files import Files
from ctrbench.data.options import PrepareOptions
from ctrbench.data.pipeline import build
from ctrbench.data.source import Job
from ctrbench.data.store import drafting
from ctrbench.specs.errors import check_name
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import FIRST_VALUE, Dataset


@dataclass(frozen=True)
class ColumnReport:
    """What became of one column. The counts are of the training split, and None where the column is not a field."""

    name: str
    kind: str
    distinct: int | None
    missing: int | None
    note: str


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    columns: tuple[ColumnReport, ...]


def prepare(what: str | Path | pl.DataFrame, root: Path, options: PrepareOptions, progress: Progress) -> Prepared:
    source = SOURCES[check_name("data set", str(what), SOURCES)]
    rows = source.rows if options.rows is None else None if options.rows == "all" else int(options.rows)
    if source.generate:
        chunks, share, rows = source.generate(rows, options.seed), lambda: 1.0, None
    else:
        files = Files(options.source)
        chunks, share = source.read(files), files.share_read
    job = Job(
        options.name or source.name,
        source.name,
        source.name,
        chunks,
        share,
        source.encoding,
        source.split,
        options.seed,
        rows,
        options.max_values,
        source.min_count,
        source.notes,
        source.planted,
    )
    with drafting(root, job.name, progress) as (draft, scratch):
        built = build(job, draft, scratch, progress)
    columns = tuple(
        ColumnReport(field.name, field.kind, field.size() - FIRST_VALUE, built.missing[field.name], "")
        for field in built.schema.fields
    )
    return Prepared(Dataset(root / job.name, built.schema), columns)
