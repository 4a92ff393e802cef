import queue

from ctrbench.cli import progress


def test_a_log_gets_plain_lines_even_while_the_work_says_nothing(monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    shown, lines = progress.TerminalProgress(), queue.SimpleQueue()
    monkeypatch.setattr(shown, "message", lines.put)
    with shown.task("4 runs", 4) as runs, shown.task("[red]", None):
        runs(2, "2 done")
        assert lines.get(timeout=60) == "4 runs ..."
        while "2 done" not in (line := lines.get(timeout=60)):
            pass
    assert line.startswith("4 runs: 50%, ")
    assert "left, 2 done | [red]: " in line


def test_a_terminal_gets_bars_and_its_cursor_back(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    shown = progress.TerminalProgress()
    for _ in range(2):
        with shown.task("[red]title", 4) as update:
            update(1, "[b]detail")
            shown.message("[blue]note")
        out, err = capsys.readouterr()
        assert out == ""
        assert all(text in err for text in ("[red]title", "━", "[blue]note"))
        assert err.rindex("\x1b[?25h") > err.rindex("\x1b[?25l")
