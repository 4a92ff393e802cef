import pytest

from ctrbench.studies.result import Column, Estimate, Forest, Heatmap, Lines, Point, Row, Series, StudyResult, Table

NAMES = (
    *("<b>", "[red]", "=1+1", "a_b%", "$x$", "a|b", "_a_", "*a*", "`a`", "~~a~~", "&amp;", "[a](b)", "a\\", "# a"),
    *("- a", "1. a", "> a", "{a}^2", "a--b", '"a"', ":smile:", "$\\frac$", "</td><script>"),
)


@pytest.fixture(scope="session")
def awkward():
    """A made-up study with text that means something to one output or another, wherever a user's text can go."""
    estimate = Estimate(-0.25, -0.375, -0.125)
    columns = (Column("=key", "<b>[red]a|b", "text"), Column("delta", "ΔAUC", "delta", 3))
    rows = tuple(Row((name, estimate), strong=index % 2 == 0) for index, name in enumerate(NAMES))
    series = tuple(Series(name, (1, 2), (estimate, Estimate(0.5))) for name in NAMES[:7])
    plots = (
        Lines("lines", "$\\frac$", "$\\frac$", "$\\frac$", series, log_x=True),
        Forest("forest", "$\\frac$", "$\\frac$", tuple(Point(name, estimate, True) for name in NAMES), "$\\frac$"),
        Heatmap("map", "$\\frac$", "$\\frac$", "$\\frac$", ("$x$", "<b>"), ((0, 1), (2, 3)), "$\\frac$"),
    )
    tables = (Table("fields", "Fields a_b% <b>", columns, rows, NAMES),)
    return StudyResult("s-1", "<b>[red]", tables, plots, NAMES, ("<i>failed",), {"<u>": "$x$"}, {}, "ctrbench <b>")


@pytest.fixture(scope="session")
def wide():
    """A made-up table that cannot fit 80 columns in one piece."""
    columns = (
        Column("claim", "Claim", "text"),
        *(Column(f"m{index}", f"Metric number {index}") for index in range(6)),
        Column("p", "p", "p"),
        Column("size", "Parameters", "count"),
    )
    scores = [Estimate(index + 0.5, index + 0.25, index + 0.75) for index in range(6)]
    long = "a claim that goes on for so long that no line of eighty characters can hold it and a number too"
    rows = (Row((long, *scores, 0.0004, 1234567), strong=True), Row(("short", "failed", *[None] * 5, 0.0314, 7)))
    return Table("wide", "Wide", columns, rows)
