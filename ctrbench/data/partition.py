"""Puts each row that was taken in into a split, and refuses splits on which no model could be judged."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctrbench.data import splitting
from ctrbench.data.roles import Roles
from ctrbench.data.source import Job
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import SPLITS, Split


@dataclass(frozen=True)
class Selection:
    """Yields, for each chunk, the positions of its rows that are in some splits."""

    chunks: list[np.ndarray]  # each row's split
    last: int  # the splits up to this one count

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.of, range(len(self.chunks)))

    def of(self, chunk: int) -> np.ndarray:
        return np.flatnonzero(self.chunks[chunk] <= self.last)


@dataclass(frozen=True)
class Partition:
    chunks: list[np.ndarray]  # each row's split, or `DROPPED`
    rows: dict[Split, int]
    positives: dict[Split, int]
    notes: tuple[str, ...]


def partition(job: Job, roles: Roles, given: list[np.ndarray], sample: splitting.Sample | None) -> Partition:
    """`given` holds, for each chunk, the splits that its rows came with."""
    bounds = np.cumsum([splits.size for splits in given])[:-1]
    splits = np.concatenate(given)
    kept = sample.chosen() if sample else np.ones(splits.size, bool)
    size, seed, notes = int(np.count_nonzero(kept)), job.options.seed, []
    if sample and size < sample.seen:
        notes.append(f"A uniform sample of {size:,} of {sample.seen:,} rows (seed {seed}); --rows all keeps them all.")
    if job.encoding.group:
        roles.number_groups(kept, bounds)
    splits[kept], how = _assign(job, roles, splits[kept], kept)
    splits[~kept] = splitting.DROPPED
    labels = roles.whole("label")
    weighs = roles.whole("weight") > 0 if job.encoding.weight else kept
    rows, positives = {}, {}
    for code, split in enumerate(SPLITS):
        inside = splits == code
        rows[split], positives[split] = int(np.count_nonzero(inside)), int(np.count_nonzero(labels[inside]))
        _check_classes(job, split, labels[inside & weighs], how)
    return Partition(np.split(splits, bounds), rows, positives, (*notes, f"Split {how}."))


def _assign(job: Job, roles: Roles, given: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, str]:
    """The kept rows' splits, and how they were chosen."""
    seed, time = job.options.seed, job.encoding.time
    if job.split == "given":
        return given, "as given"
    if job.split == "group":
        return splitting.by_group(roles.whole("group")[kept], seed), f"by {job.encoding.group} (seed {seed})"
    if job.split == "time":
        times = roles.whole("time")[kept]
        first, last = times.min(), times.max()
        if ((times > first) & (times < last)).any():
            return splitting.by_time(times), f"by {time}: the earliest rows train and the latest test"
        if first < last or job.options.split:
            raise InputError(f"{job.title}: {time!r} has too few different times for three splits. See --split random.")
    return splitting.at_random(given.size, seed), f"80/10/10 at random (seed {seed})"


def _check_classes(job: Job, split: Split, labels: np.ndarray, how: str) -> None:
    clicks = np.count_nonzero(labels)
    if 0 < clicks < labels.size:
        return
    rows = "rows of weight above 0" if job.encoding.weight else "rows"
    found = (
        f"only {'clicks' if clicks else 'non-clicks'} in its {labels.size:,} {rows}" if labels.size else f"no {rows}"
    )
    raise InputError(
        f"{job.title}: the {split} split has {found} (split {how}). Training and AUC need both clicks and non-clicks "
        f"in every split. Check the label {job.encoding.label!r}, add rows, or choose another --split."
    )
