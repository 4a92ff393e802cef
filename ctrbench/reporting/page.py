"""One HTML page that needs no other file, no script and no network."""

import html
from base64 import b64encode
from collections.abc import Iterable, Sequence
from importlib.resources import files

from ctrbench.reporting.cells import body_text, one_line
from ctrbench.reporting.plots import render
from ctrbench.studies.result import Plot, StudyResult, Table

GENERATOR = '<meta name="generator" content="ctrbench">'


def page_html(results: Sequence[StudyResult]) -> str:
    title = results[0].title if len(results) == 1 else "ctrbench report"
    links = "".join(
        f'<li><a href="#{_escape(result.name)}">{_escape(result.title)}</a> <code>{_escape(result.name)}</code></li>'
        for result in results
    )
    contents = f"<nav><h1>{title}</h1><ol>{links}</ol></nav>" if len(results) > 1 else ""
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_escape(title)}</title>
<style>{style}</style>
</head>
<body>{contents}{"".join(map(_study, results))}</body>
</html>
"""


def _study(result: StudyResult) -> str:
    environment = "".join(
        f"<dt>{_escape(key)}</dt><dd>{_escape(value)}</dd>" for key, value in result.environment.items()
    )
    sections = {
        "Figures": result.plots and f'<div class="figures">{"".join(map(_figure, result.plots))}</div>',
        "Notes": _list(result.notes, "notes"),
        "Environment": environment and f"<dl>{environment}</dl>",
    }
    parts = [
        f'<article id="{_escape(result.name)}"><h1>{_escape(result.title)}</h1>',
        f"<pre>{_escape(result.command)}</pre>" if result.command else "",
        _list(result.failures, "failures"),
        *map(_table, result.tables),
        *(f"<h2>{heading}</h2>{content}" for heading, content in sections.items() if content),
        "</article>",
    ]
    return "\n".join(parts)


def _table(table: Table) -> str:
    def cells(tag: str, texts: Iterable[str]) -> str:
        pairs = zip(table.columns, texts, strict=True)
        return "".join(f'<{tag} class="{column.kind}">{_escape(text)}</{tag}>' for column, text in pairs)

    head = cells("th", (column.title for column in table.columns))
    body = "\n".join(
        ('<tr class="strong">' if row.strong else "<tr>") + cells("td", texts) + "</tr>"
        for row, texts in zip(table.rows, body_text(table), strict=True)
    )
    grid = f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    return f"<h2>{_escape(table.title)}</h2>{grid}{_list(table.notes, 'notes')}"


def _figure(plot: Plot) -> str:
    content = b64encode(render(plot, "svg")).decode()
    return f'<img alt="{_escape(plot.title)}" src="data:image/svg+xml;base64,{content}">'


def _list(lines: Sequence[str], kind: str) -> str:
    items = "".join(f"<li>{_escape(line)}</li>" for line in lines)
    return items and f'<ul class="{kind}">{items}</ul>'


def _escape(text: str) -> str:
    return html.escape(one_line(text))
