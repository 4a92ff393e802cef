"""A finished run's network, loaded from its folder alone, scoring on the CPU."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from safetensors import SafetensorError
from safetensors.torch import load_file

from ctrbench.specs.errors import InputError
from ctrbench.specs.run import WEIGHTS_FILE, RunSpec, read_record
from ctrbench.specs.schema import ROW_GROUP_ROWS, Dataset, Schema
from ctrbench.training.batches import Rows
from ctrbench.training.cpu_engine import CPUEngine
from ctrbench.training.layout import Layout
from ctrbench.training.network import Network
from ctrbench.training.runtime import tuned_process


class Scorer:
    def __init__(self, spec: RunSpec, schema: Schema, network: Network) -> None:
        self._spec, self._schema, self._network = spec, schema, network
        self.layout = network.layout
        self.engine = CPUEngine(network, spec, trains=False)

    @classmethod
    def load(cls, folder: Path) -> "Scorer":
        record, schema = read_record(folder), Dataset.open(folder).schema
        spec = record.spec
        network = Network(spec, Layout(schema, spec.train))
        network.shift = record.logit_shift
        try:
            network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"{folder / WEIGHTS_FILE} is missing or damaged: {error}") from error
        return cls(spec, schema, network.eval())

    def module(self) -> Network:
        """Plain torch: (ids, weights), each (batch, `layout.slots`), -> logits."""
        return self._network

    def logits(self, table: pa.Table) -> np.ndarray:
        """Score rows that have the columns of a prepared split."""
        self._make_room(table)
        parts = [np.empty(0, np.float32)]
        with tuned_process():
            for start in range(0, len(table), ROW_GROUP_ROWS):
                piece = table.slice(start, ROW_GROUP_ROWS)
                rows = Rows.empty(self.layout, len(piece))
                self.layout.fill(piece, rows.ids, rows.weights)
                parts.append(self.engine.logits(rows))
        return np.concatenate(parts)

    def _make_room(self, table: pa.Table) -> None:
        """New rows may hold longer lists than the prepared ones."""
        lists = [placed.field for placed in self.layout.fields if placed.field.kind == "list"]
        lengths = {field.name: pc.max(pc.list_value_length(table[field.id_column])).as_py() or 0 for field in lists}
        layout = Layout(self._schema, self._spec.train, lengths)
        if not np.array_equal(layout.starts, self.layout.starts):
            self.layout = self._network.layout = layout
            self.engine = CPUEngine(self._network, self._spec, trains=False)
