"""What one experiment found, and the result that one or more of them make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ctrbench.evaluation.significance import Sample
from ctrbench.specs.run import RunSpec
from ctrbench.specs.schema import Dataset, Schema
from ctrbench.specs.stored import digest
from ctrbench.studies.arms import Arm
from ctrbench.studies.result import Plot, StudyResult, Table

Metric = Literal["auc", "logloss", "fall"]


@dataclass(frozen=True)
class Findings:
    arms: Mapping[str, Arm]
    samples: Mapping[Metric, Mapping[str, Sample]]  # by arm, for claims to be tested on
    tables: tuple[Table, ...]
    plots: tuple[Plot, ...]
    document: dict[str, Any] = field(default_factory=dict)  # keys for --json besides the main table's rows

    def result(self, kind: str, title: str, baseline: str | None = None) -> StudyResult:
        """This experiment as a study of its own."""
        name = f"{kind}-{next(iter(self.arms.values())).dataset.schema.name}"
        result = StudyResult(name, title, self.tables, self.plots, document=self.document)
        return complete(result, list(self.arms.items()), baseline)


def complete(result: StudyResult, arms: Sequence[tuple[str, Arm]], baseline: str | None = None) -> StudyResult:
    """Add what every study says about its data, runs and failures, and make its name unique to those runs."""
    schemas = {arm.dataset.schema.name: arm.dataset.schema for _, arm in arms}
    specs = [job.spec for _, arm in arms for job in arm.jobs]
    failures = tuple(
        f"{label} failed on {arm.dataset.schema.name} with seed {failure.spec.seed}: {failure.cause}"
        for label, arm in arms
        for failure in arm.failures
    )
    name = f"{result.name}-{digest([[spec.name for spec in specs], baseline])[:6]}"
    notes = [*(note for schema in schemas.values() for note in _data_notes(schema)), *_run_notes(specs), *result.notes]
    if failures:
        notes.append("Means cover the runs that finished, and differences the seeds that both sides finished.")
    if shifted := {label: None for label, arm in arms for run in arm.runs.values() if run.record.logit_shift}:
        notes.append(f"In some runs of {', '.join(shifted)}, logits were shifted to match the training click rate.")
    environment = _merge(run.record.environment for _, arm in arms for run in arm.runs.values())
    document = {"rows": result.tables[0].records(), **result.document}
    return replace(result, name=name, notes=tuple(notes), failures=failures, environment=environment, document=document)


def data_title(dataset: Dataset) -> str:
    return dataset.schema.name + (" (generated data)" if "truth" in dataset.schema.extras else "")


def settings_note(arms: Mapping[str, Arm], embed: bool = True) -> str:
    """The training settings of the first arm, which the others share."""
    train = next(iter(arms.values())).jobs[0].spec.train
    parts = [
        f"embed {train.embed}" if embed else "",
        f"batch {train.batch}",
        f"learning rate {train.lr:g}",
        f"L2 {train.l2:g}" + (f" ({train.table_l2:g} on the table)" if train.table_l2 != train.l2 else ""),
        "numbers as buckets" if train.numbers == "bucket" else "numbers scaled",
        f"at most {train.epochs} epochs" if train.patience else f"{train.epochs} epochs with no early stopping",
        f"without {', '.join(train.drop)}" if train.drop else "",
    ]
    return f"Settings: {', '.join(filter(None, parts))}."


def _data_notes(schema: Schema) -> list[str]:
    rows = schema.rows
    notes = [
        f"{schema.name} has {rows['train']:,} training, {rows['valid']:,} validation and {rows['test']:,} test rows."
    ]
    if "weight" in schema.extras:
        notes.append(f"Every metric on {schema.name} uses the rows' weights.")
    if "group" in schema.extras:
        notes.append(f"Intervals on {schema.name} treat each user's test rows as one draw.")
    return [*notes, *schema.notes]


def _run_notes(specs: Sequence[RunSpec]) -> list[str]:
    seeds = len({spec.seed for spec in specs})
    options = {f"{spec.model}.{key}={value}": None for spec in specs for key, value in spec.options.items()}
    notes = [f"Model options: {', '.join(options)}."] if options else []
    if seeds == 1:
        notes.append("One seed cannot show how much training varies, so trained models have no intervals.")
    elif seeds:
        notes.append(f"Means of {seeds} seeds. 95% intervals cover seeds and test rows, unless a table says otherwise.")
    return notes


def _merge(environments: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """One description, which lists every value where the runs differ."""
    seen: dict[str, dict[str, None]] = {}
    for environment in environments:
        for key, value in environment.items():
            seen.setdefault(key, {})[value] = None
    return {key: "; ".join(values) for key, values in seen.items()}
