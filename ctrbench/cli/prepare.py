"""The command that prepares data."""

from dataclasses import asdict, astuple
from typing import Annotated

import typer

from ctrbench import api
from ctrbench.cli.flags import Common
from ctrbench.cli.output import show
from ctrbench.data.options import PrepareOptions
from ctrbench.specs.schema import Schema
from ctrbench.studies.result import Column, Row, Table

_COLUMNS = (
    Column("name", "column", "text"),
    Column("kind", "read as", "text"),
    Column("distinct", "distinct", "count"),
    Column("missing", "missing", "count"),
    Column("note", "note", "text"),
)


def prepare(
    what: Annotated[str, typer.Argument(metavar="NAME|FILE", help="One of `ctrbench datasets`, or your own table.")],
    options: PrepareOptions,
    common: Common,
) -> None:
    """Split and encode a built-in data set or your own click log."""
    prepared = api.prepare(what, options, workspace=common.workspace())
    schema = prepared.dataset.schema
    rows = tuple(Row(astuple(column)) for column in prepared.columns)
    table = Table("columns", f"Columns of {schema.name}", _COLUMNS, rows, ("Counts are of the training split.",))
    splits = [
        f"{split + ':':6} {count:>11,} rows, {schema.positives[split] / count:6.2%} positive"
        for split, count in schema.rows.items()
    ]
    document = describe(schema) | {
        "folder": str(prepared.dataset.folder),
        "columns": [asdict(column) for column in prepared.columns],
    }
    show(common, document, [table], [*splits, *schema.notes, f"Prepared {schema.name} in {prepared.dataset.folder}"])


def describe(schema: Schema) -> dict[str, object]:
    """A data set in JSON. A field's size is its number of ids at the data set's own min count."""
    fields = [{"name": each.name, "kind": each.kind, "size": each.size(schema.min_count)} for each in schema.fields]
    return {
        "name": schema.name,
        "source": schema.source,
        "rows": schema.rows,
        "positives": sum(schema.positives.values()),
        "fields": fields,
        "notes": schema.notes,
    }
