"""How a table's cells read, and how its columns fit a page of a given width."""

from rich.cells import cell_len

from ctrbench.studies.result import Cell, Column, Estimate, Table

GAP = 2  # characters between columns
_NARROWEST_TEXT = 16  # a text column wraps only down to this width
_LONGEST_WORD = 48  # that is kept whole, so that a name can be copied


def one_line(text: str) -> str:
    """The text with line breaks and control characters spelt out, so that they cannot act on the output."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def cell_text(cell: Cell, column: Column) -> str:
    if cell is None or isinstance(cell, str):
        return one_line(cell or "")
    if isinstance(cell, Estimate):
        if cell.high is None:
            return cell_text(cell.value, column)
        radius = cell.high - cell.value  # two seeds can give one that is wider than any metric's whole scale
        return f"{cell_text(cell.value, column)} ± " + (f"{radius:.{column.digits}f}" if radius <= 1 else ">1")
    match column.kind:
        case "text":
            return str(cell)
        case "count":
            return f"{cell:,.0f}"
        case "p":
            return "<0.001" if cell < 0.001 else f"{cell:.3f}"
        case "delta":
            return f"{cell:+.{column.digits}f}"
        case "number":
            return f"{cell:,.{column.digits}f}"


def body_text(table: Table) -> list[list[str]]:
    """Every cell as it reads, row by row."""
    return [[cell_text(*pair) for pair in zip(row.cells, table.columns, strict=True)] for row in table.rows]


def fit(table: Table, width: int) -> list[dict[int, int]]:
    """Split a table into parts that fit `width` characters, each a mapping from column index to column width.

    Titles and long text wrap, and numbers never do. Columns that still do not fit go on in a further part, which
    repeats the leading columns that tell the rows apart.
    """
    body = body_text(table)
    wanted, needed = [], []
    for index, column in enumerate(table.columns):
        content = max((cell_len(row[index]) for row in body), default=1)
        title = one_line(column.title)
        least = max([content, *map(cell_len, title.split())])
        wanted.append(max(content, cell_len(title)))
        word = max((cell_len(word) for row in body for word in row[index].split()), default=0)
        narrowest = max(_NARROWEST_TEXT, min(word, _LONGEST_WORD))
        needed.append(min(least, narrowest) if column.kind == "text" else least)

    def spare(widths: dict[int, int]) -> int:
        return width - sum(widths.values()) - GAP * (len(widths) - 1)

    keys = 1 if len({row[0] for row in body}) == len(body) else 2
    leading = dict(enumerate(needed[:keys]))
    parts = [dict(leading)]
    for index in range(keys, len(needed)):
        if spare(parts[-1]) < GAP + needed[index] and len(parts[-1]) > keys:
            parts.append(dict(leading))
        parts[-1][index] = needed[index]
    for part in parts:
        # Text gets the spare room before titles do, and short text before long.
        for index in sorted(part, key=lambda index: (table.columns[index].kind != "text", wanted[index])):
            part[index] = min(wanted[index], part[index] + max(spare(part), 0))
    return parts
