"""Each format is read back by a parser of its own."""

import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from ctrbench.reporting.formats import FORMATS
from ctrbench.reporting.page import page_html
from ctrbench.reporting.terminal import print_study, print_table
from ctrbench.studies.result import Row


class Page(HTMLParser):
    """The text of each table cell and list item, and every tag's attributes."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.tags, self.inside = {"td": [], "li": []}, [], None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag in self.texts:
            self.inside = tag
            self.texts[tag].append("")

    def handle_endtag(self, tag):
        if tag == self.inside:
            self.inside = None

    def handle_data(self, data):
        if self.inside:
            self.texts[self.inside][-1] += data


def printed(show, value, width=80):
    console = Console(file=io.StringIO(), width=width)
    show(console, value)
    return console.file.getvalue()


def from_markdown(study):
    return MarkdownIt().enable(["table", "strikethrough"]).render(FORMATS["md"].study(study))


@pytest.mark.parametrize("to_html", [from_markdown, lambda study: page_html([study])], ids=["markdown", "html"])
def test_users_text_stays_text_in_a_browser(awkward, to_html):
    page, names = Page(to_html(awkward)), list(awkward.notes)
    assert page.texts["td"][0::2] == names
    assert set(page.texts["td"][1::2]) == {"-0.250 ± 0.125"}
    assert [text for text in page.texts["li"] if text in names] == names * 2
    assert "<i>failed" in page.texts["li"]
    assert not {tag for tag, _ in page.tags} & {"b", "i", "u", "em", "s", "a", "script", "blockquote"}


def test_the_page_needs_no_other_file(awkward):
    tags = Page(page_html([awkward, replace(awkward, name="s-2", plots=())])).tags
    assert [attributes["src"][:5] for _, attributes in tags if "src" in attributes] == ["data:"] * 3
    assert [attributes["href"] for _, attributes in tags if "href" in attributes] == ["#s-1", "#s-2"]
    assert [attributes["id"] for tag, attributes in tags if tag == "article"] == ["s-1", "s-2"]


def test_users_text_stays_text_in_the_terminal(awkward):
    lines = printed(print_study, awkward).splitlines()
    rows = [line.removesuffix("-0.250 ± 0.125").rstrip() for line in lines if "±" in line]
    assert rows == list(awkward.notes)
    assert lines[0] == "<b>[red]"


def test_control_characters_do_not_reach_the_terminal(awkward):
    table = replace(awkward.tables[0], rows=(Row(("\x1b[2Ja\nb", 1.0)),))
    assert r"\x1b[2Ja\nb" in printed(print_table, table)


@pytest.mark.parametrize("width", [50, 80, 200])
def test_a_wide_table_fits_without_breaking_a_number(wide, width):
    text = printed(print_table, wide, width)
    assert max(map(len, text.splitlines())) <= width
    for cell in [*(f"{index}.5000 ± 0.2500" for index in range(6)), "<0.001", "0.031", "1,234,567", "failed"]:
        assert text.count(cell) == 1
    assert set(wide.rows[0].cells[0].split()) <= set(text.split())


def test_csv_keeps_numbers_exact_and_formulas_inert(awkward):
    header, *rows = csv.reader(io.StringIO(FORMATS["csv"].study(awkward)))
    assert header == ["'=key", "delta", "delta_low", "delta_high"]
    assert [row[0].removeprefix("'") for row in rows] == list(awkward.notes)
    assert not any(row[0].startswith(("=", "+", "-", "@")) for row in rows)
    assert {tuple(map(float, row[1:])) for row in rows} == {(-0.25, -0.375, -0.125)}


def test_json_holds_every_table_and_the_command(awkward, wide):
    document = json.loads(FORMATS["json"].study(replace(awkward, tables=(*awkward.tables, wide))))
    assert document["command"] == "ctrbench <b>"
    assert [row["=key"] for row in document["tables"][0]["rows"]] == list(awkward.notes)
    assert document["tables"][1]["rows"][0]["m2_high"] == 2.75


def test_latex_marks_strong_rows_and_sets_signs_as_mathematics(awkward):
    lines = FORMATS["latex"].study(awkward).splitlines()
    assert r"a\_b\% & $-$0.250 $\pm$ 0.125 \\" in lines
    assert r"\textbf{\$x\$} & \textbf{$-$0.250 $\pm$ 0.125} \\" in lines


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_within_the_margins(awkward, wide, tmp_path):
    tables = FORMATS["latex"].study(replace(awkward, tables=(*awkward.tables, wide)))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{tables}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout
    assert b"Overfull" not in done.stdout
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, capture_output=True, encoding="utf-8").stdout
    for name in ("<b>", "[red]", "=1+1", "b%", "$x$", "a|b", "&amp;", "*a*", "a--b", "1,234,567"):
        assert name in text
