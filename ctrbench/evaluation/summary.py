"""Everything that a study needs to know about one set of scores, small enough to store."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit

from ctrbench.evaluation.metrics import row_losses
from ctrbench.evaluation.ranking import auc_influence, average_precision, group_auc, rising_order
from ctrbench.evaluation.rows import Rows
from ctrbench.evaluation.significance import Reading

BINS = 10


@dataclass(frozen=True)
class Summary:
    auc: Reading
    logloss: Reading
    normalised_entropy: float  # logloss over that of always predicting these rows' click rate
    pr_auc: float
    group_auc: float | None
    calibration: float  # predicted over observed clicks
    reliability: tuple[tuple[float, float, float], ...]  # per tenth by score: weight, predicted and observed clicks


def summarise(rows: Rows, logits: np.ndarray) -> Summary:
    logits = logits.astype(np.float32, copy=False)
    order = rising_order(logits)
    rows, logits = rows.take(order), logits[order]

    def reading(value: float, influence: np.ndarray) -> Reading:
        return Reading(value, tuple(rows.by_block(influence).tolist()), rows.freedom)

    bins = _reliability(rows, logits)
    weight, predicted, observed = bins.sum(axis=0)
    losses, shares = row_losses(rows.clicked, logits), rows.weights / weight
    logloss = float(np.sum(losses * shares))
    return Summary(
        auc=reading(*auc_influence(rows, logits)),
        logloss=reading(logloss, (losses - logloss) * shares),
        normalised_entropy=float(logloss / (entr(observed / weight) + entr(1 - observed / weight))),
        pr_auc=average_precision(rows, logits),
        group_auc=group_auc(rows, logits),
        calibration=float(predicted / observed),
        reliability=tuple(map(tuple, bins.tolist())),
    )


def _reliability(rows: Rows, logits: np.ndarray) -> np.ndarray:
    """Totals in bins of about equal weight. Tied scores stay together, so a bin may be empty."""
    cumulative = rows.weights.cumsum(dtype=np.float64)
    edges = logits[cumulative.searchsorted(cumulative[-1] * np.arange(1, BINS) / BINS, "right")]
    columns = (rows.weights, rows.weights * expit(logits), rows.weights * rows.clicked)
    cuts = logits.searchsorted(edges)
    return np.array([[part.sum(dtype=np.float64) for part in np.split(column, cuts)] for column in columns]).T
