"""Progress on stderr: live bars on a terminal, and a plain line now and then in a log."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import rich.progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from ctrbench.reporting.cells import one_line
from ctrbench.specs.progress import Progress, Update

LINE_SECONDS = 10.0  # between plain lines
_HUSH_SECONDS = 2.0  # after a line, in which a new task is not announced


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=14),
            rich.progress.TaskProgressColumn(),
            _TimeColumn(),
            rich.progress.TextColumn(
                "{task.fields[detail]}", "dim", markup=False, table_column=Column(overflow="fold")
            ),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._lock = threading.Lock()
        self._last_line = -math.inf
        self._idle = threading.Event()

    def message(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._console.out(one_line(text), highlight=False)

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Update]:
        with self._lock:
            task = self._bars.add_task(one_line(title), total=total, detail="")
            if len(self._bars.tasks) == 1:
                self._start(title)
        try:
            yield lambda done, detail="": self._bars.update(task, completed=done, detail=one_line(detail))
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks:
                    self._idle.set()
                    self._bars.live.stop()

    def _start(self, title: str) -> None:
        if self._console.is_interactive:
            self._bars.start()
            return
        if time.monotonic() - self._last_line > _HUSH_SECONDS:
            self.message(f"{title} ...")
        self._idle = threading.Event()
        threading.Thread(target=self._log_until, args=(self._idle,), daemon=True).start()

    def _log_until(self, idle: threading.Event) -> None:
        while not idle.wait(LINE_SECONDS):
            self.message(" | ".join(map(_status, self._bars.tasks)))


class _TimeColumn(rich.progress.ProgressColumn):
    def render(self, task: rich.progress.Task) -> Text:
        return Text(_time(task), "progress.remaining")


def _time(task: rich.progress.Task) -> str:
    """Rich's own estimate needs two recent steps, and a study may take one only every few minutes."""
    elapsed = task.elapsed or 0
    if not (task.total and task.completed):
        return f"{timedelta(seconds=int(elapsed))} so far"
    return f"{timedelta(seconds=math.ceil(elapsed * max(task.total / task.completed - 1, 0)))} left"


def _status(task: rich.progress.Task) -> str:
    parts = [f"{task.percentage:.0f}%" if task.total else "", _time(task), task.fields["detail"]]
    return f"{task.description}: {', '.join(filter(None, parts))}"
