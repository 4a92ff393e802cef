"""LaTeX tables that need only the booktabs package."""

from textwrap import wrap

from ctrbench.reporting.cells import body_text, fit, one_line
from ctrbench.studies.result import Column, Table

_LINE_CHARACTERS = 78  # of footnote type, in the text block of the article class
_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "#$%&_{}"}
    | {char: "{" + char + "}" for char in "[]*`"}  # after \\ or a rule, [ and * would start an argument
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "−": "$-$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "Δ": r"$\Delta$",
        "ρ": r"$\rho$",
    }
)


def escape(text: str) -> str:
    return one_line(text).translate(_ESCAPES).replace("--", "-{}-").replace("--", "-{}-")


def table_latex(table: Table) -> str:
    notes = " ".join(map(escape, table.notes))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escape(table.title)}}}",
        rf"\label{{tab:{table.name}}}\smallskip",
        "\n\\par\\medskip\n".join(_tabular(table, part) for part in fit(table, _LINE_CHARACTERS)),
        *([rf"\par\smallskip\parbox{{\linewidth}}{{{notes}}}"] if notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(table: Table, widths: dict[int, int]) -> str:
    body = body_text(table)
    alignments, titles = "", []
    rows: list[list[str]] = [[] for _ in body]
    for index, width in widths.items():
        column = table.columns[index]
        wraps = any(len(texts[index]) > width for texts in body)
        box = rf"\parbox[t]{{{width / _LINE_CHARACTERS:.2f}\linewidth}}"
        alignments += _alignment(column)
        titles.append(_title(column, width))
        for cells, row, texts in zip(rows, table.rows, body, strict=True):
            text = escape(texts[index])
            if column.kind != "text" and text.startswith(("-", "+")):
                text = f"${text[0]}${text[1:]}"
            text = rf"\textbf{{{text}}}" if row.strong and text else text
            cells.append(rf"{box}{{\raggedright\strut {text}\strut}}" if wraps else text)
    header, *lines = (" & ".join(cells) + r" \\" for cells in [titles, *rows])
    start = rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"])


def _alignment(column: Column) -> str:
    return "l" if column.kind == "text" else "r"


def _title(column: Column, width: int) -> str:
    lines = [escape(line) for line in wrap(column.title, width, break_long_words=False)]
    if len(lines) < 2:
        return "".join(lines)
    return rf"\shortstack[{_alignment(column)}]{{" + r"\\".join(lines) + "}"
