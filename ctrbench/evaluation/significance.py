"""Intervals and tests that allow for both the training seed and the finite test set. See docs/statistics.md."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from operator import sub

import numpy as np
from scipy.special import stdtrit

ALPHA = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Reading:
    """One metric of one set of scores."""

    value: float
    influence: tuple[float, ...] = ()  # of each block of rows; without it, intervals cover the seeds alone
    freedom: float = 1.0  # of a variance over those blocks

    def __sub__(self, other: "Reading") -> "Reading":
        return Reading(self.value - other.value, tuple(map(sub, self.influence, other.influence)), self.freedom)


# A trained model has a reading per seed. Scores that no seed affects, such as a production column, have just one.
Sample = Mapping[int, Reading] | Reading


@dataclass(frozen=True)
class Effect:
    """A mean or a difference, with the parts of its variance. `family` is the number of effects tested together."""

    value: float
    seed_variance: float  # seen between seeds, so it holds the interaction of seeds with rows
    seed_freedom: float
    row_variance: float  # from the rows, and shared by all seeds
    row_freedom: float
    interaction: float  # the part of seed_variance that the rows alone would explain

    @property
    def testable(self) -> bool:
        """False with one seed or one user, where a source of noise cannot be measured."""
        return self.seed_freedom > 0 and self.row_freedom > 0

    def radius(self, family: int = 1) -> float | None:
        """Half the width of intervals that all cover their effects with a chance of 95% or more."""
        return self._reach(ALPHA / family) if self.testable else None

    def p(self, family: int = 1) -> float | None:
        """The two-sided p-value, corrected by Bonferroni. It is below 5% just when the interval leaves out zero."""
        if not self.testable:
            return None
        low, high = math.log(1e-16), 0.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (low, middle) if abs(self.value) > self._reach(math.exp(middle)) else (middle, high)
        return min(1.0, family * math.exp(high))

    def significant(self, family: int = 1) -> bool:
        radius = self.radius(family)
        return radius is not None and abs(self.value) > radius

    def detectable(self, family: int = 1) -> float | None:
        """About the smallest true effect that would be called significant four times in five."""
        return self._reach(ALPHA / family) + self._reach(2 * (1 - POWER)) if self.testable else None

    def _reach(self, alpha: float) -> float:
        # Each part takes its own t quantile (Banerjee's interval), which keeps the level whatever their true ratio.
        # Pooling the degrees of freedom as Welch does errs too often with few seeds.
        seeds, rows = stdtrit([self.seed_freedom, self.row_freedom], alpha / 2) ** 2
        return math.sqrt(max(seeds * self.seed_variance, rows * self.interaction) + rows * self.row_variance)


def mean(sample: Sample) -> Effect:
    """The metric that new seeds would give on new rows, on average."""
    if isinstance(sample, Reading):
        return Effect(sample.value, 0.0, math.inf, float(np.square(sample.influence).sum()), sample.freedom, 0.0)
    readings = list(sample.values())
    count = len(readings)
    values, influence = np.array([r.value for r in readings]), np.array([r.influence for r in readings])
    spread = max(count - 1, 1)
    interaction = float(influence.var(axis=0).sum()) / spread
    shared = max(float(np.square(influence.mean(axis=0)).sum()) - interaction, 0.0)
    return Effect(
        float(values.mean()), float(values.var()) / spread, count - 1, shared, readings[0].freedom, interaction
    )


def difference(first: Sample, second: Sample) -> Effect | None:
    """`first` less `second`, paired by row and by seed. None if they have no seed in common."""
    if isinstance(first, Reading):
        if isinstance(second, Reading):
            return mean(first - second)
        first = dict.fromkeys(second, first)
    if isinstance(second, Reading):
        second = dict.fromkeys(first, second)
    paired = {seed: reading - second[seed] for seed, reading in first.items() if seed in second}
    return mean(paired) if paired else None
