"""The text formats, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from ctrbench.reporting.latex import table_latex
from ctrbench.reporting.markdown import study_markdown, table_markdown
from ctrbench.reporting.records import table_csv, table_document, table_json, to_json
from ctrbench.studies.result import StudyResult, Table


@dataclass(frozen=True)
class Format:
    suffix: str
    table: Callable[[Table], str]
    study: Callable[[StudyResult], str]


def _study_json(result: StudyResult) -> str:
    about = {key: getattr(result, key) for key in ("name", "title", "notes", "failures", "command", "environment")}
    return to_json(about | {"tables": [table_document(table) for table in result.tables]})


FORMATS = {
    "md": Format(".md", table_markdown, study_markdown),
    "csv": Format(".csv", table_csv, lambda result: table_csv(result.tables[0])),  # one file holds one table
    "json": Format(".json", table_json, _study_json),
    "latex": Format(".tex", table_latex, lambda result: "\n".join(map(table_latex, result.tables))),
}
