"""What only a process of its own can show: its imports, and its answer to a signal."""

import signal
import subprocess
import sys

import pytest


def imported_by(line):
    command = [sys.executable, "-X", "importtime", "-m", "ctrbench", *line.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "typer" in modules
    return modules


def test_help_imports_nothing_heavy():
    heavy = {"torch", "polars", "numpy", "pyarrow", "matplotlib"}
    assert not imported_by("--help") & {*heavy, "pydantic"}
    assert not imported_by("compare --help") & heavy  # Typer itself loads pydantic for a command's flags


def test_a_stored_comparison_imports_neither_torch_polars_nor_matplotlib(ctrbench):
    line = "compare --models lr,fm --seeds 2 --epochs 1 --device cpu"
    assert ctrbench(line).code == 0
    assert not imported_by(line) & {"torch", "polars", "matplotlib"}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_exits_with_130_and_no_traceback(ctrbench):
    with subprocess.Popen(
        [sys.executable, "-m", "ctrbench", "train", "lr", "--epochs", "1000000", "--patience", "0"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
    ) as process:
        try:
            assert any("epoch" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
