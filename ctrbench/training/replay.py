"""The embedding table on a CPU, trained by replayed dense Adam (see `kernels.adam`)."""

import numpy as np
import torch

from ctrbench.kernels import adam, table
from ctrbench.kernels.lanes import width
from ctrbench.training.batches import Rows
from ctrbench.training.distinct import DistinctFields
from ctrbench.training.network import Network


class ReplayTable:
    """Takes over `network.table`, which is up to date only after `catch_up`."""

    def __init__(self, network: Network, l2: float | None = None) -> None:
        """Without `l2` the table is only read, and needs no moments."""
        weights = network.table.detach().numpy()
        if l2 is None:
            self._state = np.ascontiguousarray(weights[:, None])
        else:
            self._state = np.zeros((len(weights), 3, weights.shape[1]), np.float32)
            self._state[:, adam.WEIGHT] = weights
            network.table.data = torch.from_numpy(self._state[:, adam.WEIGHT])
        self._layout, self._embed, self._lanes = network.layout, network.embed, width(weights.shape[1])
        self._decay = np.float32(2 * (l2 or 0))
        self._marks = np.zeros((len(weights), 2), np.int32)
        self._schedule = np.zeros((1024, 2), np.float32)
        self._order = np.argsort([-placed.size for placed in self._layout.fields], kind="stable")
        self._buffers: dict[int, tuple[np.ndarray, ...]] = {}
        self.step = 0

    def fetch(self, batch: Rows) -> DistinctFields:
        """The batch's fields, valid until the next `fetch`."""
        layout = self._layout
        if len(batch) not in self._buffers:
            self._allocate(len(batch))
        places, distinct, ends, rows, gradient, ones = self._buffers[len(batch)]
        table.fetch(
            *(self._lanes, torch.get_num_threads(), self._order, layout.starts, batch.ids),
            *(self._state, self._marks, self.step, self._schedule, self._decay),
            *(places, distinct, ends, rows, gradient),
        )
        weights = ones if batch.weights is None else batch.weights
        return DistinctFields(layout.starts, self._embed, places, weights, distinct, ends, rows, gradient)

    def update(self, fields: DistinctFields, lr: float, scale: float) -> None:
        """One Adam step for the whole table, given the gradient that `fields` has gathered, times `scale`."""
        self.step += 1
        if self.step == len(self._schedule):
            self._schedule = np.concatenate([self._schedule, self._schedule])
        self._schedule[self.step] = adam.step_scalars(self.step, lr)
        table.update(
            *(self._lanes, torch.get_num_threads(), self._order, fields.firsts, fields.ends, fields.distinct),
            *(fields.gradient, scale, self._state, self._marks, self.step, self._schedule, self._decay),
        )

    def catch_up(self) -> None:
        table.catch_all_up(
            self._lanes, torch.get_num_threads(), self._state, self._marks, self.step, self._schedule, self._decay
        )

    def _allocate(self, count: int) -> None:
        slots, columns = self._layout.slots, self._state.shape[2]
        if len(self._buffers) == 4:  # windows end in batches of any size
            del self._buffers[min(self._buffers)]
        self._buffers[count] = (
            np.empty((slots, count), np.uint32),
            np.zeros(slots * count, np.uint32),
            np.empty(len(self._layout.fields), np.int64),
            np.empty((slots * count, columns), np.float32),
            np.empty((slots * count, columns), np.float32),
            np.ones((count, slots), np.float32),
        )
