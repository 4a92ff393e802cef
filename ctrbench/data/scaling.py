"""A number's two encodings, a bucket and a scaled value, and how they are fitted."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ctrbench.data.encoding import NumberRule
from ctrbench.specs.schema import FIRST_VALUE, MISSING, RARE

BUCKETS = 64  # at most, by quantiles
VALUE_LIMIT = 50.0  # in standard deviations


def buckets(x: np.ndarray, rule: NumberRule) -> np.ndarray:
    """The number that names each value's bucket.

    log-square is the HOAN paper's rule: floor(ln(x)²) above 2, here plus 3 to stay apart from smaller values,
    which are their own buckets.
    """
    if rule.buckets == "quantile":
        return np.searchsorted(rule.edges, x, side="right").astype(np.float64)
    return np.where(x > 2, 3 + np.floor(np.log(np.maximum(x, 2)) ** 2), x + 0.0)


def encode(x: np.ndarray, rule: NumberRule, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and scaled values of numbers, in which NaN is missing. `known` holds the buckets in order of id."""
    order = np.argsort(known)
    names, by_name = np.append(known[order], np.inf), np.append(FIRST_VALUE + order, RARE)
    missing = np.isnan(x)
    x = np.where(missing, 0.0, x)
    bucket = buckets(x, rule)
    place = np.searchsorted(names, bucket)
    ids = np.where(names[place] == bucket, by_name[place], RARE)
    scaled = x if rule.already_scaled else np.clip((_compress(x) - rule.mean) / rule.std, -VALUE_LIMIT, VALUE_LIMIT)
    return np.where(missing, MISSING, ids).astype(np.int32), np.where(missing, 0.0, scaled).astype(np.float32)


def _compress(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * np.log1p(np.abs(x))


def fit_edges(rule: NumberRule, sample: np.ndarray) -> NumberRule:
    """One bucket per value where there are few, else buckets of equal counts; a frequent value stands alone."""
    distinct, counts = np.unique(sample, return_counts=True)
    if distinct.size > BUCKETS:
        after = np.cumsum(counts) * BUCKETS // sample.size  # the quantile reached with each value
        before = np.concatenate([[0], after[:-1]])
        starts = (after - before > 1) | (before > np.concatenate([[-1], before[:-1]]))
        distinct = distinct[starts]
    return replace(rule, edges=tuple(distinct[1:].tolist()))


def fit_scale(rule: NumberRule, pieces: Iterable[tuple[np.ndarray, np.ndarray]]) -> NumberRule:
    """Fit the mean and deviation to (values, counts) pieces, rounded so that the pieces' sizes leave no trace."""
    total, mean, squares = 0, 0.0, 0.0
    low, high = math.inf, -math.inf
    for values, counts in pieces:
        if rows := int(counts.sum()):
            x = _compress(values)
            low, high = min(low, x.min()), max(high, x.max())
            own_mean = float((x * counts).sum()) / rows
            squares += float(((x - own_mean) ** 2 * counts).sum())
            squares += (own_mean - mean) ** 2 * total * rows / (total + rows)
            total += rows
            mean += (own_mean - mean) * rows / total
    if rule.already_scaled or not total:
        return rule
    std = math.sqrt(squares / total)
    if low == high or std == 0:
        return replace(rule, mean=float(low))
    digits = 6 - math.floor(math.log10(std))
    return replace(rule, mean=round(mean, digits), std=round(std, digits))
