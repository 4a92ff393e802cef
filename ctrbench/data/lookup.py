"""Turns one field's text into ids, and notices text that is written differently from the training rows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from ctrbench.data.interner import Interner
from ctrbench.data.screening import FEW_VALUES, two_spellings
from ctrbench.specs.schema import FIRST_VALUE, MISSING, RARE, Field

_ENOUGH_TO_JUDGE = 10


class Lookup:
    def __init__(self, field: Field, known: pl.Series) -> None:
        """`known` holds the values that have an id of their own, in order of id."""
        self._field, self._known = field, known
        self._interner = Interner()
        self._ids = np.full(known.len() + 2, RARE, np.int32)  # by code; the last is for unseen values
        self._ids[0] = MISSING
        self._ids[self._interner.add(known)] = np.arange(FIRST_VALUE, FIRST_VALUE + known.len())
        self._respell = _respeller(known.head(10).to_list())
        self._found = self._unseen = 0
        self._examples = known.clear()  # of unseen values

    def ids(self, text: pl.Series) -> np.ndarray:
        ids = self._find(text)
        unseen = np.flatnonzero(ids == RARE)
        if unseen.size and self._respell:
            ids[unseen] = self._find(self._respell(text.gather(unseen)))
            unseen = unseen[ids[unseen] == RARE]
        self._found += int(np.count_nonzero(ids >= FIRST_VALUE))
        self._unseen += unseen.size
        if unseen.size and self._examples.is_empty():
            self._examples = text.gather(unseen[:FEW_VALUES]).unique(maintain_order=True).head(FEW_VALUES // 10)
        return ids

    def doubt(self) -> str | None:
        """Why the text so far may not be written as it was in training."""
        counts = np.array(self._field.frequencies).reshape(-1, 2)
        rows = counts.prod(axis=1)
        # The share of training values that recur and have an id is about the share of new ones to expect to know.
        expected = rows[(counts[:, 0] > 1) & (np.cumsum(counts[:, 1]) <= self._known.len())].sum() / max(1, rows.sum())
        if self._unseen >= _ENOUGH_TO_JUDGE and not self._found and expected > 0.5:
            return f"has no value that training saw: {self._examples[0]!r} here, and {self._known[0]!r} there"
        return None if two_spellings(self._known) else two_spellings(pl.concat([self._known, self._examples]))

    def _find(self, text: pl.Series) -> np.ndarray:
        return self._ids.take(self._interner.find(text, self._ids.size - 1))


def _respeller(usual: list[str]) -> Callable[[pl.Series], pl.Series] | None:
    """Undoes what spreadsheets and data frames do to a column of these values: true becomes TRUE, and 7 becomes 7.0."""
    if usual and all(value.lower() in ("true", "false") for value in usual):
        return lambda text: text.str.to_lowercase().replace({value.lower(): value for value in usual})
    if usual and all(value.removesuffix(".0").removeprefix("-").isdecimal() for value in usual):
        return lambda text: text.str.strip_suffix(".0") + ".0" * usual[0].endswith(".0")
    return None
