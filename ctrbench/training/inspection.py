"""What a finished run makes of each field, on validation rows."""

from pathlib import Path

import numpy as np
import torch

from ctrbench.evaluation.metrics import auc
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import Dataset
from ctrbench.training.batches import Rows, SplitReader
from ctrbench.training.runtime import tuned_process
from ctrbench.training.scorer import Scorer

SAMPLE_ROWS = 200_000


def permutation_importance(folder: Path, dataset: Dataset) -> dict[str, float]:
    """How far validation AUC falls when a field's values are shuffled among the rows."""
    scorer = Scorer.load(folder)
    rows = _validation_sample(scorer, dataset)
    labels, weights = rows.targets.T
    arrays = [array for array in (rows.ids, rows.weights) if array is not None]
    shuffle = np.random.default_rng(0).permutation(len(rows))
    falls = {}
    with tuned_process():
        intact = auc(labels, scorer.engine.logits(rows), weights)
        for placed in scorer.layout.fields:
            for array in arrays:
                array[:, placed.slots] = array[shuffle, placed.slots]
            falls[placed.field.name] = intact - auc(labels, scorer.engine.logits(rows), weights)
            for array in arrays:
                array[shuffle, placed.slots] = array[:, placed.slots].copy()
    return falls


@torch.no_grad()
def attention_map(folder: Path, dataset: Dataset) -> tuple[list[str], np.ndarray]:
    """The field names, and the mean weight that each field (row) gives to each field (column)."""
    scorer = Scorer.load(folder)
    rows = _validation_sample(scorer, dataset)
    names = [placed.field.name for placed in scorer.layout.fields]
    total = np.zeros((len(names), len(names)))
    with tuned_process():
        for fields in scorer.engine.fields(rows):
            attention = scorer.module().model.attention(fields)
            if attention is None:
                raise InputError(f"The model of {folder.name} has no attention over fields.")
            total += attention.sum(0, dtype=torch.float64).numpy()
    return names, total / len(rows)


def _validation_sample(scorer: Scorer, dataset: Dataset) -> Rows:
    """All validation rows or, if there are more than `SAMPLE_ROWS`, a seeded sample."""
    rows = SplitReader(dataset.path("valid"), scorer.layout).sample(SAMPLE_ROWS)
    dataset.check_unchanged()
    return rows
