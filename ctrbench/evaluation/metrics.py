"""AUC and logloss over a whole split. Labels are 0 or 1, and both must occur."""

import numpy as np

_PIECE = 1 << 16  # rows at a time, so that float64 temporaries stay in cache


def auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a click outscores a non-click, with ties counting half."""
    clicked = labels > 0
    clicks, click_weights = _sorted(scores, weights, clicked)
    others, other_weights = _sorted(scores, weights, ~clicked)
    return float(np.average(share_below(clicks, others, other_weights), weights=click_weights))


def logloss(labels: np.ndarray, logits: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean negative log-likelihood, in nats."""
    total = 0.0
    for start in range(0, len(labels), _PIECE):
        piece = slice(start, start + _PIECE)
        losses = row_losses(labels[piece], logits[piece])
        total += (losses if weights is None else losses * weights[piece]).sum()
    return float(total / (len(labels) if weights is None else weights.sum(dtype=np.float64)))


def row_losses(labels: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Each row's negative log-likelihood, finite for every finite logit."""
    wrongness = logits * (1.0 - 2.0 * (labels > 0))
    return np.maximum(wrongness, 0) + np.log1p(np.exp(-np.abs(wrongness)))


def share_below(scores: np.ndarray, rivals: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """For each score, the weighted share of `rivals` below it, with ties counting half. Both must be sorted."""
    cumulative = None if weights is None else np.concatenate([[0.0], np.cumsum(weights, dtype=np.float64)])
    shares = np.empty(len(scores))
    for start in range(0, len(scores), _PIECE):
        piece = scores[start : start + _PIECE]
        first, last = rivals.searchsorted(piece[0], "left"), rivals.searchsorted(piece[-1], "right")
        near = rivals[first:last]
        below, through = first + near.searchsorted(piece, "left"), first + near.searchsorted(piece, "right")
        shares[start : start + _PIECE] = (
            below + through if cumulative is None else cumulative[below] + cumulative[through]
        )
    shares /= 2 * (len(rivals) if cumulative is None else cumulative[-1])
    return shares


def _sorted(scores: np.ndarray, weights: np.ndarray | None, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    chosen = scores.compress(rows)
    if weights is None:
        chosen.sort()
        return chosen, None
    order = chosen.argsort()
    return chosen[order], weights.compress(rows)[order].astype(np.float64)
