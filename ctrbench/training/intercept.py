"""Corrects the overall level of a model's scores where training has left it far from the click rate.

A small log of rare clicks gives Adam too few steps to move the bias that far, and the epoch with the best AUC may be
one in which it overshot. Starting the bias at the click rate is no cure: without the early push on the bias, strong L2
takes a deep MLP to a constant.
"""

import numpy as np

from ctrbench.training.batches import SplitReader
from ctrbench.training.engine import Engine

SAMPLE_ROWS = 20_000
LEAST_SHIFT = 0.2  # in log-odds; a run that is closer than this is left just as its protocol trained it


def needed_shift(engine: Engine, train: SplitReader) -> float:
    """What to add to every logit so that the mean score of the training rows is their click rate, or 0."""
    rows = train.sample(SAMPLE_ROWS)
    logits, weights = engine.logits(rows).astype(np.float64), rows.targets[:, 1]
    low, high = -50.0, 50.0
    for _ in range(30):
        shift = (low + high) / 2
        too_high = np.average(np.tanh((logits + shift) / 2), weights=weights) / 2 + 0.5 > train.click_rate
        low, high = (low, shift) if too_high else (shift, high)
    return shift if abs(shift) >= LEAST_SHIFT else 0.0
