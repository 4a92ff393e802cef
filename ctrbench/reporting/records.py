"""CSV and JSON: numbers at full precision, and each interval's ends in columns of their own."""

import csv
import io
import json
from typing import Any

from ctrbench.studies.result import Table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_json(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"


def table_json(table: Table) -> str:
    return to_json(table_document(table))


def table_document(table: Table) -> dict[str, Any]:
    return {"name": table.name, "title": table.title, "rows": table.records(), "notes": table.notes}


def table_csv(table: Table) -> str:
    records = table.records()
    header = list(records[0]) if records else [column.key for column in table.columns]
    text = io.StringIO()
    lines = [header, *(record.values() for record in records)]
    csv.writer(text, lineterminator="\n").writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
