"""Finds fields that would be useless or unfair: constants, row ids, and those that give the label away."""

import numpy as np
import polars as pl

from ctrbench.data.columns import Fitted

FEW_VALUES = 1_000  # a field with no more is taken for keywords, in which a second spelling is likely a slip
LEAK_AUC = 0.98
_LEAST_PER_CLASS = 15  # among the rows that judge a leak
_LEAST_FOR_ROW_ID = 20


def useless(fitted: Fitted) -> str | None:
    values, filled = fitted.distinct, fitted.filled
    if values + (fitted.missing > 0) <= 1:
        return "constant in the training split" if values else "empty in the training split"
    if fitted.rule.kind == "category" and not fitted.rule.part and values >= max(_LEAST_FOR_ROW_ID, 0.99 * filled):
        return "a row id: almost no value repeats"
    return None


def two_spellings(values: pl.Series) -> str | None:
    """Names two of a few distinct values that differ only in letter case, width or a final full stop."""
    if values.len() > FEW_VALUES:
        return None
    folded = values.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    again = (~folded.is_first_distinct()).arg_true()
    if again.is_empty():
        return None
    first, second = values.filter(folded == folded[again[0]])[:2]
    return f"has both {first!r} and {second!r}, which count as different values"


def lone_auc(ids: np.ndarray, labels: np.ndarray) -> float:
    """The AUC of one field alone: click rates from one half of some training rows, judged on the other half."""
    learns = np.random.RandomState(0).random_sample(ids.size) < 0.5
    judged = labels[~learns]
    if min(judged.sum(), judged.size - judged.sum()) < _LEAST_PER_CLASS:
        return 0.5
    size = int(ids.max()) + 1
    clicks, rows = np.bincount(ids[learns], labels[learns], size), np.bincount(ids[learns], minlength=size)
    _, ranks = np.unique(((clicks + labels.mean()) / (rows + 1))[ids[~learns]], return_inverse=True)
    clicks = np.bincount(ranks, judged)
    others = np.bincount(ranks) - clicks
    return float((clicks * (np.cumsum(others) - others / 2)).sum() / (clicks.sum() * others.sum()))


def sure_clicks(ids: np.ndarray, labels: np.ndarray) -> int:
    """The number of rows, if too many for chance, whose values in this field only ever come with a click.

    That is the mark of something recorded after the click, such as a purchase or the time spent on the page.
    """
    rows = np.bincount(ids)
    pure = (np.bincount(ids, labels) == rows) & (rows * -np.log(max(labels.mean(), 0.5)) > 20)
    return int(rows[pure].sum()) if rows[pure].sum() > labels.sum() / 20 else 0
