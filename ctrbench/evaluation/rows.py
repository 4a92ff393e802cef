"""The labelled rows that models are judged on, and how they fall into independent blocks."""

from dataclasses import dataclass

import numpy as np

# Sums of independent users are independent too. Dealing them into this many blocks makes a run's summary small
# whatever the number of rows, and moves a standard error by about 2%, which the degrees of freedom allow for.
BLOCKS = 2048


@dataclass(frozen=True)
class Rows:
    clicked: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None  # 0, 1, 2, ... by user
    blocks: np.ndarray  # all of a user's rows are in one block
    leverage: np.ndarray  # per block: the mean of its shares of the clicks and of the other rows

    @classmethod
    def of(cls, labels: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None) -> "Rows":
        clicked = labels > 0
        weights = np.ones(len(labels), np.float32) if weights is None else weights
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1].astype(np.int32)
        blocks = ((np.arange(len(labels)) if groups is None else groups) % BLOCKS).astype(np.int16)
        clicks, others = np.bincount(blocks, weights * clicked), np.bincount(blocks, weights * ~clicked)
        return cls(clicked, weights, groups, blocks, (clicks / clicks.sum() + others / others.sum()) / 2)

    def take(self, order: np.ndarray) -> "Rows":
        groups = None if self.groups is None else self.groups[order]
        return Rows(self.clicked[order], self.weights[order], groups, self.blocks[order], self.leverage)

    @property
    def freedom(self) -> float:
        """Degrees of freedom of a variance over blocks: their number less one, and fewer when some dominate."""
        if self.leverage.max() == 1:
            return 0.0
        return max(1.0, float(np.sum(self.leverage**2) ** 2 / np.sum(self.leverage**4)) - 1)

    def by_block(self, influence: np.ndarray) -> np.ndarray:
        """From each row's influence on a metric, about how much leaving out each block would lower it."""
        return np.bincount(self.blocks, influence) / np.maximum(1 - self.leverage, 1e-12)
