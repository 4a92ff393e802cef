"""Rich tables. All text goes in as `Text`, so nothing in it is read as markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ctrbench.reporting.cells import GAP, body_text, fit, one_line
from ctrbench.studies.result import StudyResult, Table

_RULE_UNDER_TITLES = box.Box("    \n    \n────\n    \n    \n    \n    \n    \n")


def print_lines(console: Console, lines: Iterable[str], style: str = "") -> None:
    for line in lines:
        console.print(Text(one_line(line), style))


def print_table(console: Console, table: Table) -> None:
    print_lines(console, [table.title], "bold")
    body = body_text(table)
    for part in fit(table, console.width) if table.rows else ():
        grid = RichTable(box=_RULE_UNDER_TITLES, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0))
        for index, width in part.items():
            column = table.columns[index]
            title = Text(one_line(column.title))
            grid.add_column(title, justify="left" if column.kind == "text" else "right", width=width, overflow="fold")
        for row, texts in zip(table.rows, body, strict=True):
            grid.add_row(*(Text(texts[index]) for index in part), style="bold green" if row.strong else None)
        console.line()
        console.print(grid)
    if table.notes:
        console.line()
        print_lines(console, table.notes, "dim")


def print_study(console: Console, result: StudyResult) -> None:
    print_lines(console, [result.title], "bold underline")
    for table in result.tables:
        console.line()
        print_table(console, table)
    console.line()
    print_lines(console, result.notes, "dim")
    print_lines(console, result.failures, "red")
