"""The Python API, which the commands call too.

Each function imports what it needs when it runs, so that `--help` and a stored study do not wait for torch or Polars.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ctrbench.data.options import PrepareOptions
from ctrbench.specs.errors import InputError, RunError, check_name
from ctrbench.specs.progress import SILENT, Progress
from ctrbench.specs.settings import EMBED_SIZES, Settings

if TYPE_CHECKING:
    import polars as pl

    from ctrbench.data.prepare import Prepared
    from ctrbench.runs.executor import LocalExecutor
    from ctrbench.runs.folder import Run
    from ctrbench.serving.predict import Predicted
    from ctrbench.specs.run import RunRecord
    from ctrbench.specs.schema import Dataset
    from ctrbench.studies.result import StudyResult

    Data = str | Dataset | Prepared | None

__all__ = [
    "InputError",
    "PrepareOptions",
    "RunError",
    "Settings",
    "Study",
    "TrainedModel",
    "Workspace",
    "ablate_embed_size",
    "ablate_features",
    "ablate_hoan_features",
    "ablate_overfitting",
    "compare",
    "load",
    "prepare",
    "reproduce",
    "train",
]

SEEDS = 5
COMPARED = ("fm", "nfm", "pnn", "dnn", "can")
OVERFITTED = ("dnn", "can")
REMOVED = 5


@dataclass(frozen=True)
class Workspace:
    """Where data and results live, how many runs train at once, and who hears of progress."""

    data_dir: str | Path | None = None
    results_dir: str | Path | None = None
    jobs: int | None = None
    progress: Progress = SILENT

    @property
    def data(self) -> Path:
        return Path(self.data_dir or os.environ.get("CTRBENCH_DATA") or "data").expanduser()

    @property
    def results(self) -> Path:
        return Path(self.results_dir or os.environ.get("CTRBENCH_RESULTS") or "results").expanduser()


_WORKSPACE, _SETTINGS, _OPTIONS = Workspace(), Settings(), PrepareOptions()


@dataclass(frozen=True)
class TrainedModel:
    """A finished run. It needs only its own folder."""

    run: Run
    reused: bool = True  # it was stored already, not trained by the call that returned it
    progress: Progress = SILENT

    @property
    def name(self) -> str:
        return self.run.name

    @property
    def record(self) -> RunRecord:
        return self.run.record

    def history(self) -> pl.DataFrame:
        """One row per epoch."""
        import polars as pl

        return pl.DataFrame([asdict(epoch) for epoch in self.record.epochs]).with_row_index("epoch", offset=1)

    def predict(self, rows: str | Path | pl.DataFrame, id_column: str | None = None) -> pl.DataFrame:
        """Each raw row's probability of a click, in the rows' order, as the column `score`."""
        return cast("pl.DataFrame", self.score(rows, None, id_column).frame)

    def score(
        self, rows: str | Path | pl.DataFrame, out: str | Path | None = None, id_column: str | None = None
    ) -> Predicted:
        """`predict` with the metrics of labelled rows. With `out`, the scores stream to that file instead."""
        from ctrbench.serving.predict import predict

        source = Path(rows) if isinstance(rows, str) else rows
        return predict(self.run, source, Path(out).expanduser() if out else None, id_column, self.progress)

    def export(self, out: str | Path) -> list[Path]:
        """Write the ONNX model and its encoding tables into a folder, and return the files."""
        from ctrbench.serving.export import export

        return export(self.run, Path(out).expanduser(), self.progress)


@dataclass(frozen=True)
class Study:
    """A finished study. If some of its runs failed, `result.failures` says why."""

    result: StudyResult

    def table(self, name: str | None = None) -> pl.DataFrame:
        """The main table, or the one of that name."""
        import polars as pl

        tables = {table.name: table for table in self.result.tables}
        table = tables[check_name("table", name, tables)] if name else self.result.tables[0]
        numeric = {column.key for column in table.columns if column.kind != "text"}
        # A word such as "failed" would turn its whole column of numbers into text.
        records = [
            {key: None if key in numeric and isinstance(value, str) else value for key, value in record.items()}
            for record in table.records()
        ]
        return pl.DataFrame(records, infer_schema_length=None)

    def write(self, out: str | Path, format: str | None = None) -> None:
        """Write a file (.md, .csv, .json, .tex, .html), or a folder with every table and figure."""
        from ctrbench.reporting.files import Destination

        Destination.choose(out, format).write([self.result])

    def _repr_markdown_(self) -> str:
        from ctrbench.reporting.markdown import study_markdown

        return study_markdown(self.result)


def prepare(
    what: str | Path | pl.DataFrame, options: PrepareOptions = _OPTIONS, *, workspace: Workspace = _WORKSPACE
) -> Prepared:
    """Split and encode a built-in data set, a file or a data frame."""
    from ctrbench.data.prepare import prepare

    return prepare(what, workspace.data, options, workspace.progress)


def train(
    model: str, data: Data = None, *, seed: int = 0, settings: Settings = _SETTINGS, workspace: Workspace = _WORKSPACE
) -> TrainedModel:
    """Train one model, or reuse the stored run with the same spec."""
    from ctrbench.runs.folder import Failure
    from ctrbench.runs.plan import plan

    (job,) = plan(_dataset(data, workspace), [model], settings, [seed])
    executor = _executor(workspace)
    reused = executor.store.find(job.spec) is not None
    (outcome,) = executor.run([job])
    if isinstance(outcome, Failure):
        raise RunError(f"{model} failed: {outcome.cause}")
    return TrainedModel(outcome, reused, workspace.progress)


def load(run: str | Path, *, workspace: Workspace = _WORKSPACE) -> TrainedModel:
    """Open a stored run by its name or its folder."""
    from ctrbench.runs.folder import RunStore

    return TrainedModel(RunStore(workspace.results).open(run), progress=workspace.progress)


def compare(
    models: Sequence[str] = COMPARED,
    data: Data = None,
    *,
    baseline: str | None = None,
    seeds: int = SEEDS,
    settings: Settings = _SETTINGS,
    workspace: Workspace = _WORKSPACE,
) -> Study:
    """Train each model on the same seeds, and test its difference from the best or from `baseline`."""
    from ctrbench.studies.compare import compare

    dataset = _dataset(data, workspace)
    result = compare(dataset, _names(models), settings, seeds, _executor(workspace), baseline)
    flags = {"models": _names(models), "baseline": baseline, "data": dataset.schema.name, "seeds": seeds}
    return _keep(result, "compare", flags, settings, workspace)


def ablate_embed_size(
    models: Sequence[str] = ("can",),
    data: Data = None,
    *,
    sizes: Sequence[int] = EMBED_SIZES,
    seeds: int = SEEDS,
    settings: Settings = _SETTINGS,
    workspace: Workspace = _WORKSPACE,
) -> Study:
    """AUC and logloss against the embedding size."""
    from ctrbench.studies.embed_size import embed_size

    dataset = _dataset(data, workspace, prefer="movielens")
    result = embed_size(dataset, _names(models), sizes, settings, seeds, _executor(workspace))
    flags = {"models": _names(models), "sizes": tuple(sizes), "data": dataset.schema.name, "seeds": seeds}
    return _keep(result, "ablate embed-size", flags, settings, workspace)


def ablate_overfitting(
    models: Sequence[str] = OVERFITTED,
    data: Data = None,
    *,
    seeds: int = SEEDS,
    settings: Settings = _SETTINGS,
    workspace: Workspace = _WORKSPACE,
) -> Study:
    """Learning curves with no L2 and no early stopping."""
    from ctrbench.studies.overfitting import overfitting

    dataset = _dataset(data, workspace, prefer="movielens")
    result = overfitting(dataset, _names(models), settings, seeds, _executor(workspace))
    flags = {"models": _names(models), "data": dataset.schema.name, "seeds": seeds}
    return _keep(result, "ablate overfitting", flags, settings, workspace)


def ablate_hoan_features(
    data: Data = None,
    *,
    k: int = REMOVED,
    seeds: int = SEEDS,
    settings: Settings = _SETTINGS,
    workspace: Workspace = _WORKSPACE,
) -> Study:
    """Rank fields by the attention they receive in HOAN, and retrain without the top, the bottom and random `k`."""
    from ctrbench.studies.features import hoan_features

    dataset = _dataset(data, workspace, prefer="criteo")
    result = hoan_features(dataset, k, settings, seeds, _executor(workspace))
    flags = {"k": k, "data": dataset.schema.name, "seeds": seeds}
    return _keep(result, "ablate hoan-features", flags, settings, workspace)


def ablate_features(
    model: str = "dnn",
    data: Data = None,
    *,
    k: int = REMOVED,
    seeds: int = SEEDS,
    settings: Settings = _SETTINGS,
    workspace: Workspace = _WORKSPACE,
) -> Study:
    """Rank fields by permutation importance, and retrain without the top, the bottom and random `k`."""
    from ctrbench.studies.features import features

    dataset = _dataset(data, workspace)
    result = features(dataset, model, k, settings, seeds, _executor(workspace))
    flags = {"model": model, "k": k, "data": dataset.schema.name, "seeds": seeds}
    return _keep(result, "ablate features", flags, settings, workspace)


def reproduce(
    paper: str, *, seeds: int = SEEDS, settings: Settings = _SETTINGS, workspace: Workspace = _WORKSPACE
) -> Study:
    """Run the experiments of the paper `can` or `hoan` on those of its data sets that are prepared."""
    from ctrbench.data.store import list_datasets
    from ctrbench.studies.reproduce import reproduce

    # Of several made from one source, the one that has the source's name wins, and then the one prepared last.
    prepared = sorted(list_datasets(workspace.data), key=lambda each: each.schema.name != each.schema.source)
    datasets = {each.schema.source: each for each in prepared[::-1] if each.schema.source in ("criteo", "movielens")}
    workspace.progress.message(f"The papers' data sets: {', '.join(map(_about, datasets.values())) or 'none prepared'}")
    result = reproduce(paper, datasets, settings, seeds, _executor(workspace))
    return _keep(result, f"reproduce {paper}", {"seeds": seeds}, settings, workspace)


def _names(models: Sequence[str]) -> tuple[str, ...]:
    return tuple(models.split(",") if isinstance(models, str) else models)


def _dataset(data: Data, workspace: Workspace, prefer: str | None = None) -> Dataset:
    from ctrbench.data.store import find_dataset
    from ctrbench.specs.schema import Dataset

    if data is None or isinstance(data, str):
        dataset = find_dataset(workspace.data, data, SILENT, prefer)  # so that the first line names the data set
    else:
        dataset = data if isinstance(data, Dataset) else data.dataset
        dataset.check_unchanged()
    workspace.progress.message(f"Data set: {_about(dataset)}")
    return dataset


def _about(dataset: Dataset) -> str:
    schema = dataset.schema
    generated = "generated, " if schema.planted else ""
    return f"{schema.name} ({generated}{sum(schema.rows.values()):,} rows, {len(schema.fields)} fields)"


def _executor(workspace: Workspace) -> LocalExecutor:
    from ctrbench.runs.executor import LocalExecutor
    from ctrbench.runs.folder import RunStore

    return LocalExecutor(RunStore(workspace.results), workspace.jobs, workspace.progress)


def _keep(
    result: StudyResult, command: str, flags: Mapping[str, object], settings: Settings, workspace: Workspace
) -> Study:
    """Store a study with the command that runs it again, on any machine that has its data."""
    from ctrbench.studies.store import StudyStore

    changed = {name: value for name, value in vars(settings).items() if value != getattr(_SETTINGS, name)}
    words = ["ctrbench", *command.split()]
    for name, value in {**flags, **changed}.items():
        parts = [str(part) for part in value] if isinstance(value, tuple | list) else [str(value)]
        if value is not None:
            for part in parts if name == "set" else [",".join(parts)]:
                words += ["--" + name.replace("_", "-"), part]
    result = replace(result, command=shlex.join(words))
    StudyStore(workspace.results).save(result)
    return Study(result)
