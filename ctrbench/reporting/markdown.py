"""Markdown, in GitHub's flavour."""

import re
from collections.abc import Iterable, Mapping

from ctrbench.reporting.cells import body_text, one_line
from ctrbench.studies.result import StudyResult, Table

# What Markdown would act on, and no more, so that user_id and <0.001 stay readable in the source.
_ACTIVE = re.compile(r"[\\`*\[\]|$~#]|<(?![\d ])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^>|^[-+](?![\d.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def escape(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _ACTIVE.sub(r"\\\g<0>", one_line(text).strip()))


def table_markdown(table: Table) -> str:
    lines = [
        [escape(column.title) for column in table.columns],
        [":---" if column.kind == "text" else "---:" for column in table.columns],
    ]
    for row, texts in zip(table.rows, body_text(table), strict=True):
        lines.append([f"**{text}**" if row.strong and text else text for text in map(escape, texts)])
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return _blocks(f"## {escape(table.title)}", grid, _bullets(table.notes))


def study_markdown(result: StudyResult, figures: Mapping[str, str] | None = None) -> str:
    """The whole study. `figures` gives the title of each image file to show."""
    images = "\n\n".join(f"![{escape(title)}]({file})" for file, title in (figures or {}).items())
    sections = {
        "Failed runs": _bullets(result.failures),
        "Figures": images,
        "Notes": _bullets(result.notes),
        "Command": result.command and f"    {one_line(result.command)}",
        "Environment": _bullets(f"{key}: {value}" for key, value in result.environment.items()),
    }
    return _blocks(
        f"# {escape(result.title)}",
        *map(table_markdown, result.tables),
        *(f"## {heading}\n\n{text}" for heading, text in sections.items() if text),
    )


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _blocks(*blocks: str) -> str:
    return "\n\n".join(block.rstrip("\n") for block in blocks if block) + "\n"
