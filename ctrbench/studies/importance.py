"""Ranks a model's fields on validation rows, by the attention they receive or by permutation."""

import random
from dataclasses import dataclass
from functools import partial

import numpy as np

from ctrbench.evaluation.ranking import rank_correlation
from ctrbench.runs.folder import Run
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import Dataset, Planted
from ctrbench.studies.arms import Arm, fields_used
from ctrbench.studies.findings import data_title
from ctrbench.studies.result import Column, Estimate, Forest, Heatmap, Plot, Point, Row, Table
from ctrbench.studies.standings import over_seeds

_EVEN = 0.01  # a range of attention received that is too narrow to rank by
_ATTENTION = Column("attention", "attention")
_PERMUTATION = Column("permutation", "AUC lost if shuffled")


@dataclass(frozen=True)
class Permutation:
    falls: dict[str, float]  # in validation AUC, by field


@dataclass(frozen=True)
class Attention:
    weights: list[list[float]]  # from each field (row) to each field (column)


@dataclass(frozen=True)
class Ranking:
    fields: list[str]  # best first
    table: Table
    plots: tuple[Plot, ...]
    correlation: float | None = None  # between attention and permutation


def rank_by_permutation(arm: Arm, progress: Progress) -> Ranking:
    falls = _falls(arm, progress)
    return _ranking(arm, "permutation", {_PERMUTATION: falls}, ())


def rank_by_attention(arm: Arm, progress: Progress) -> Ranking:
    falls = _falls(arm, progress)
    names = tuple(falls)
    maps = np.array(
        [one.weights for one in arm.measure(Attention, partial(_attention, arm.dataset), progress).values()]
    )
    received = dict(zip(names, map(over_seeds, maps.sum(axis=1).T), strict=True))
    title = f"Attention in the first layer on {data_title(arm.dataset)}"
    values = tuple(map(tuple, maps.mean(axis=0).tolist()))
    heatmap = Heatmap("attention", title, "Field attended to", "Attending field", names, values, "Mean weight")
    return _ranking(arm, "attention", {_ATTENTION: received, _PERMUTATION: falls}, (heatmap,))


def _ranking(arm: Arm, method: str, scores: dict[Column, dict[str, Estimate]], plots: tuple[Plot, ...]) -> Ranking:
    """Order the fields by the first of the scores."""
    first, falls = next(iter(scores.values())), scores[_PERMUTATION]
    shuffled = random.Random(0).sample(list(first), len(first))  # so that the columns' order breaks no ties
    fields = sorted(shuffled, key=lambda name: -first[name].value)
    notes = ["Measured on validation rows. Intervals cover the seeds alone."]
    correlation = None
    if first is not falls:
        correlation = rank_correlation(*(np.array([by[name].value for name in fields]) for by in (first, falls)))
        notes.append("Attention is the total weight that a field receives; 1 is an even share.")
        if (spread := first[fields[0]].value - first[fields[-1]].value) < _EVEN:
            notes.append(f"Attention is almost even (its range is {spread:.1g}), so this order says little.")
    if correlation is not None:
        notes.append(f"The rank correlation of attention with permutation importance is {correlation:+.2f}.")

    columns = [Column("rank", "rank", "count"), Column("field", "field", "text"), *scores]
    planted, data = arm.dataset.schema.planted, data_title(arm.dataset)
    useful = set(planted.useful if planted else ())
    if planted:
        columns.append(Column("planted", "planted", "text"))
        notes.append(_planted_note(method, fields, planted))
    rows = []
    for rank, name in enumerate(fields, 1):
        truth = ["useful" if name in useful else "noise"] if planted else []
        rows.append(Row((rank, name, *(by[name] for by in scores.values()), *truth)))
    table = Table("ranking", f"Fields by {method} on {data}", tuple(columns), tuple(rows), tuple(notes))
    points = tuple(Point(name, falls[name], name in useful) for name in fields)
    title = f"Permutation importance on {data}" + ("" if first is falls else ", in order of attention")
    forest = Forest("permutation", title, "Validation AUC lost if shuffled", points, "planted" if planted else "")
    return Ranking(fields, table, (*plots, forest), correlation)


def _planted_note(method: str, fields: list[str], planted: Planted) -> str:
    useful = set(planted.useful).intersection(fields)
    found, count = len(useful.intersection(fields[: len(useful)])), len(useful)
    outcome = "found" if found == count else "did not find all"
    return (
        f"{method.capitalize()} {outcome} the planted fields: its top {count} "
        f"hold {found} of them, where a random order would hold {count**2 / len(fields):.1f} on average."
    )


def _falls(arm: Arm, progress: Progress) -> dict[str, Estimate]:
    """Permutation importance, with the fields in the data set's order."""
    seeds = arm.measure(Permutation, partial(_permutation, arm.dataset), progress).values()
    return {name: over_seeds(one.falls[name] for one in seeds) for name in fields_used(arm.jobs[0])}


def _permutation(dataset: Dataset, run: Run) -> Permutation:
    from ctrbench.training.inspection import permutation_importance

    return Permutation(permutation_importance(run.folder, dataset))


def _attention(dataset: Dataset, run: Run) -> Attention:
    from ctrbench.training.inspection import attention_map

    names, weights = attention_map(run.folder, dataset)
    order = [names.index(field.name) for field in dataset.schema.fields if field.name in names]
    return Attention(weights[np.ix_(order, order)].tolist())
