"""Where a run's fields lie: in the one embedding table, and in the slots of a batch."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa

from ctrbench.specs.schema import FIRST_VALUE, MISSING, RARE, Field, Schema
from ctrbench.specs.settings import TrainConfig

_TRANSPOSE_ROWS = 512  # at a time, to stay in the cache


@dataclass(frozen=True)
class Placed:
    """A field is a bag of weighted ids: one id for a category or a number, several for a list."""

    field: Field
    scaled: bool  # a number as one row times its value, not as a bucket
    offset: int  # its first table row
    size: int  # its table rows; ids from here on are read as RARE
    slots: slice  # its columns in a batch


class Layout:
    def __init__(self, schema: Schema, config: TrainConfig, lengths: dict[str, int] | None = None) -> None:
        """`lengths` makes room for lists longer than the prepared ones."""
        fields = [field for field in schema.fields if field.name not in config.drop]
        scaled = [field.kind == "number" and config.numbers == "scale" for field in fields]
        min_count = config.min_count or schema.min_count
        sizes = [FIRST_VALUE + 1 if one else field.size(min_count) for field, one in zip(fields, scaled, strict=True)]
        offsets = [0, *accumulate(sizes)]
        starts = [0, *accumulate(max(field.max_length, (lengths or {}).get(field.name, 0)) for field in fields)]
        self.fields = tuple(
            Placed(field, scaled[i], offsets[i], sizes[i], slice(starts[i], starts[i + 1]))
            for i, field in enumerate(fields)
        )
        self.starts = np.array(starts)
        self.table_rows, self.slots = offsets[-1], starts[-1]
        self.weighted = any(scaled) or any(field.kind == "list" for field in fields)

    @property
    def columns(self) -> list[str]:
        """The stored columns that `fill` reads."""
        values = [placed.field.value_column for placed in self.fields if placed.scaled]
        return [placed.field.id_column for placed in self.fields] + values

    def fill(self, table: pa.Table, ids: np.ndarray, weights: np.ndarray | None) -> None:
        """Write stored rows into (rows, slots) arrays of table rows and, if `weighted`, of their weights."""
        slot_ids = np.full((self.slots, len(table)), MISSING, np.int32)
        slot_weights = np.ones(slot_ids.shape if self.weighted else 0, np.float32)
        for placed in self.fields:
            column, start = table[placed.field.id_column].combine_chunks(), placed.slots.start
            if placed.field.kind == "list":
                present = np.arange(placed.slots.stop - start) < column.value_lengths().to_numpy()[:, None]
                slot_ids[placed.slots].T[present] = column.flatten().to_numpy()
                slot_weights[placed.slots] = present.T
            elif placed.scaled:
                known = column.to_numpy() != MISSING
                slot_ids[start] = np.where(known, FIRST_VALUE, MISSING)
                slot_weights[start] = np.where(known, table[placed.field.value_column].to_numpy(), 1)
            else:
                slot_ids[start] = column.to_numpy()
            own = slot_ids[placed.slots]
            own -= (own.view(np.uint32) >= placed.size) * (own - RARE)  # unsigned, so no id can leave its field
            own += placed.offset
        for start in range(0, len(table), _TRANSPOSE_ROWS):
            rows = slice(start, start + _TRANSPOSE_ROWS)
            ids[rows] = slot_ids[:, rows].T
            if weights is not None:
                weights[rows] = slot_weights[:, rows].T
