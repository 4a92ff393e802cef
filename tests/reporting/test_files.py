from dataclasses import replace

import pytest

from ctrbench.reporting.files import Destination
from ctrbench.specs.errors import InputError


@pytest.fixture
def plain(awkward):
    return replace(awkward, plots=())


@pytest.mark.parametrize(
    ("name", "format", "start"),
    [
        ("t.md", None, "# "),
        ("t.CSV", None, "'=key,"),
        ("new/t.json", None, "{"),
        ("t.tex", None, r"\begin{table}"),
        ("t.html", None, "<!doctype html>"),
        ("t.txt", "latex", r"\begin{table}"),
    ],
)
def test_a_files_format_comes_from_the_flag_or_its_ending(plain, tmp_path, name, format, start):
    Destination.choose(tmp_path / name, format).write([plain])
    assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)


def test_a_folder_gets_everything_and_later_loses_only_its_own_stale_files(awkward, wide, tmp_path):
    folder = tmp_path / "v1.0"
    Destination.choose(f"{folder}/").write([replace(awkward, plots=awkward.plots[2:])])
    tables = {"fields.md", "fields.csv", "fields.json", "fields.tex"}
    assert {path.name for path in folder.iterdir()} == {"README.md", "map.png", "map.pdf", *tables}
    readme = (folder / "README.md").read_text(encoding="utf-8")
    assert "](map.png)" in readme
    assert "    ctrbench <b>" in readme

    (folder / "mine.png").write_text("mine")
    Destination.choose(folder).write([replace(awkward, tables=(wide,), plots=())])
    assert {path.stem for path in folder.iterdir()} == {"README", "wide", "mine"}


@pytest.mark.parametrize("name", ["README.md", "fields.csv"])
def test_a_folder_never_loses_a_file_of_the_users(plain, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} was not written by ctrbench"):
        Destination.choose(tmp_path).write([plain])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("t.xlsx", None, "Cannot tell the format"),
        ("t", "latx", "Did you mean 'latex'"),
        ("file/t.md", None, "not a folder"),
    ],
)
def test_a_destination_that_cannot_work_is_refused_up_front(tmp_path, name, format, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        Destination.choose(tmp_path / name, format)
