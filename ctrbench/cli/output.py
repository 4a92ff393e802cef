"""What a command prints on stdout."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ctrbench.cli.flags import Common
from ctrbench.reporting.records import to_json
from ctrbench.studies.result import Table


def show(common: Common, document: dict[str, Any], tables: Sequence[Table] = (), lines: Iterable[str] = ()) -> None:
    """Print the document under --json, and otherwise the tables and then the lines."""
    if common.json:
        sys.stdout.write(to_json(document))
        return

    from rich.console import Console

    from ctrbench.reporting.terminal import print_lines, print_table

    console = Console()
    for table in tables:
        print_table(console, table)
        console.line()
    console.soft_wrap = True  # so that a long path can be copied
    print_lines(console, lines)
