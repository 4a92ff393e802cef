"""Finds fields that would be useless or unfair: constants, row ids, and those that give the label away."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ctrbench.data import splitting
from ctrbench.data.columns import Column, Fitted
from ctrbench.data.partition import Selection
from ctrbench.data.roles import Roles

FEW_VALUES = 1_000  # a field with no more is taken for keywords, in which a second spelling is likely a slip
LEAK_AUC = 0.98
_LEAST_PER_CLASS = 15  # among the rows that judge a leak
_LEAST_FOR_ROW_ID = 20
_SCREENED_CHUNKS = 4  # evenly spaced, in which to look for a leak


@dataclass(frozen=True)
class Outcome:
    """What became of one field."""

    fitted: Fitted
    kept: bool = True
    note: str = ""
    alarming: bool = False  # the note deserves a message of its own


def screen(fitted: Fitted, column: Column, roles: Roles, train: Selection, may_drop: frozenset[str]) -> Outcome:
    """Judge a field on training rows. One that is not in `may_drop` is kept whatever the verdict."""
    optional = fitted.rule.name in may_drop
    if optional and (reason := _useless(fitted)):
        return Outcome(fitted, False, reason)
    filled = [chunk for chunk, splits in enumerate(train.chunks) if (splits == splitting.TRAIN).any()]
    chosen = {chunk: train.of(chunk) for chunk in filled[:: -(-len(filled) // _SCREENED_CHUNKS)]}
    ids = np.concatenate([column.first_ids(chunk, rows) for chunk, rows in chosen.items()])
    labels = np.concatenate([roles.labels(chunk, rows) for chunk, rows in chosen.items()])
    if (auc := lone_auc(ids, labels)) >= LEAK_AUC:
        flag = {"category": "--categories", "number": "--numbers", "list": "--lists"}[fitted.rule.kind]
        note = f"gives the label away: alone it has an AUC of {auc:.3f}"
        return Outcome(fitted, not optional, f"{note}; {flag} keeps it" if optional else note, alarming=True)
    if _has_sure_clicks(ids, labels):
        return Outcome(fitted, True, "may be recorded after the click: some values only come with one", alarming=True)
    if twins := two_spellings(fitted.vocabulary["value"]):
        return Outcome(fitted, True, twins, alarming=True)
    return Outcome(fitted)


def _useless(fitted: Fitted) -> str | None:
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


def _has_sure_clicks(ids: np.ndarray, labels: np.ndarray) -> bool:
    """Whether some values only ever come with a click, too often for chance and for a twentieth of the clicks.

    That is the mark of something recorded after the click, such as a purchase or the time spent on the page.
    """
    rows = np.bincount(ids)
    pure = (np.bincount(ids, labels) == rows) & (rows * -np.log(max(labels.mean(), 0.5)) > 20)
    return bool(rows[pure].sum() > labels.sum() / 20)
