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
            rich.progress.TimeRemainingColumn(compact=True),
            rich.progress.TextColumn("{task.fields[detail]}", "dim", markup=False, table_column=Column(ratio=1)),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=3600,  # a study may advance only once in minutes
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


def _status(task: rich.progress.Task) -> str:
    parts = [
        f"{task.percentage:.0f}%" if task.total else f"{task.elapsed or 0:.0f} s so far",
        task.time_remaining and f"{timedelta(seconds=task.time_remaining)} left",
        task.fields["detail"],
    ]
    return f"{task.description}: {', '.join(filter(None, parts))}"
