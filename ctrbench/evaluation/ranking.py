"""Measures of how scores order rows. Those that take `Rows` need them sorted by rising float32 score."""

import numpy as np

from ctrbench.evaluation.metrics import share_below
from ctrbench.evaluation.rows import Rows


def rising_order(scores: np.ndarray) -> np.ndarray:
    """A stable argsort of float32 or int32 values. Sorting each one packed with its index is faster."""
    keys = (_ordinals(scores) << 32) | np.arange(len(scores))
    keys.sort()
    return keys & 0xFFFFFFFF


def auc_influence(rows: Rows, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """AUC, and each row's influence on it: its weighted placement among the other class, as in DeLong's test."""
    clicks, others = np.flatnonzero(rows.clicked), np.flatnonzero(~rows.clicked)
    click_weights, other_weights = _shares(rows.weights[clicks]), _shares(rows.weights[others])
    beats = share_below(scores[clicks], scores[others], other_weights)
    beaten = 1 - share_below(scores[others], scores[clicks], click_weights)
    auc = float(np.sum(beats * click_weights))
    influence = np.empty(len(scores))
    influence[clicks] = (beats - auc) * click_weights
    influence[others] = (beaten - auc) * other_weights
    return auc, influence


def average_precision(rows: Rows, scores: np.ndarray) -> float:
    """The area under the precision-recall curve: the precision at each click's score, averaged over the clicks."""
    clicks = np.flatnonzero(rows.clicked & (rows.weights > 0))
    first_tied = scores.searchsorted(scores[clicks])
    found, chosen = (np.cumsum(w[::-1], dtype=np.float64)[::-1] for w in (rows.weights * rows.clicked, rows.weights))
    return float(np.sum(found[first_tied] / chosen[first_tied] * _shares(rows.weights[clicks])))


def group_auc(rows: Rows, scores: np.ndarray) -> float | None:
    """The mean of each user's own AUC, weighted by their rows, over users with both labels. None without any."""
    if rows.groups is None:
        return None
    order = rising_order(rows.groups)
    groups, clicked, weights = rows.groups[order], rows.clicked[order], rows.weights[order]
    clicks, others = np.bincount(groups, weights * clicked), np.bincount(groups, weights * ~clicked)
    mixed = (clicks > 0) & (others > 0)
    if not mixed.any():
        return None
    keys = (groups.astype(np.int64) << 32) + _ordinals(scores[order])  # rising by user, then by score
    below = share_below(keys[clicked], keys[~clicked], weights[~clicked]) * others.sum()
    below_in_group = below - (others.cumsum() - others)[groups[clicked]]
    wins = np.bincount(groups[clicked], below_in_group * weights[clicked], minlength=len(clicks))
    return float(np.average(wins[mixed] / (clicks * others)[mixed], weights=(clicks + others)[mixed]))


def rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Spearman's correlation, with tied values sharing their rank. None if either side is constant."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef([np.sign(values[:, None] - values).sum(axis=1) for values in (first, second)])[0, 1])


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(dtype=np.float64)


def _ordinals(values: np.ndarray) -> np.ndarray:
    """Integers within 32 bits that order and tie as these float32, or non-negative int32, values do."""
    bits = values.view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits).astype(np.int64)
