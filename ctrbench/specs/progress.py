"""How long work tells an interface where it is, without knowing the interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Update(Protocol):
    def __call__(self, done: float, detail: str = "") -> None:
        """Say how much of the task's total is done by now."""


class Progress:
    """Receives progress and says nothing. The command line subclasses it."""

    def message(self, text: str) -> None:
        """One line for the user."""

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Update]:
        """A bar that lasts as long as the block. Tasks may nest and overlap."""
        yield lambda done, detail="": None


SILENT = Progress()
