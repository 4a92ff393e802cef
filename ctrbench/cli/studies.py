"""The commands that run a study or report stored ones."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from ctrbench import api
from ctrbench.cli.flags import Common, DataName, split_commas
from ctrbench.cli.output import show
from ctrbench.reporting.files import Destination
from ctrbench.reporting.formats import FORMATS
from ctrbench.specs.errors import InputError, RunError, check_name
from ctrbench.specs.settings import Settings
from ctrbench.studies.store import StudyStore

_COMPARED, _OVERFITTED = ",".join(api.COMPARED), ",".join(api.OVERFITTED)

Models = Annotated[str, typer.Option(help="Model names, separated by commas.")]
Removed = Annotated[int, typer.Option("--k", help="How many fields to remove; at most half of them.")]
Out = Annotated[str | None, typer.Option(help="A file (.md .csv .json .tex .html), or a folder for everything.")]
Format = Annotated[str | None, typer.Option(help="md, csv, json or latex, for --out or else for stdout.")]


@dataclass(frozen=True)
class StudyFlags:
    seeds: Annotated[int, typer.Option(help="How many seeds to train each model with.")] = api.SEEDS
    jobs: Annotated[int | None, typer.Option(help="How many runs to train at once; they divide the cores.")] = None
    format: Format = None
    out: Out = None


def compare(
    *,
    models: Models = _COMPARED,
    baseline: Annotated[str | None, typer.Option(help="Test against this model instead of the best.")] = None,
    data: DataName = None,
    flags: StudyFlags,
    settings: Settings,
    common: Common,
) -> None:
    """Train models over several seeds and test their differences."""
    _run(partial(api.compare, split_commas(models), data, baseline=baseline), flags, settings, common)


def embed_size(
    *,
    models: Models = "can",
    sizes: Annotated[str, typer.Option(help="Sizes, separated by commas.")] = ",".join(map(str, api.EMBED_SIZES)),
    data: DataName = None,
    flags: StudyFlags,
    settings: Settings,
    common: Common,
) -> None:
    """AUC and logloss against the embedding size."""
    try:
        numbers = [int(size) for size in split_commas(sizes)]
    except ValueError:
        raise InputError(f"--sizes takes whole numbers such as 8,16,32, not {sizes!r}.") from None
    _run(partial(api.ablate_embed_size, split_commas(models), data, sizes=numbers), flags, settings, common)


def overfitting(
    *,
    models: Models = _OVERFITTED,
    data: DataName = None,
    flags: StudyFlags,
    settings: Settings,
    common: Common,
) -> None:
    """Learning curves with no L2 and no early stopping."""
    _run(partial(api.ablate_overfitting, split_commas(models), data), flags, settings, common)


def hoan_features(
    *, k: Removed = api.REMOVED, data: DataName = None, flags: StudyFlags, settings: Settings, common: Common
) -> None:
    """Rank fields by HOAN's attention, and retrain without some."""
    _run(partial(api.ablate_hoan_features, data, k=k), flags, settings, common)


def features(
    *,
    model: Annotated[str, typer.Option("--model", "--models", help="The one model to study.")] = "dnn",
    k: Removed = api.REMOVED,
    data: DataName = None,
    flags: StudyFlags,
    settings: Settings,
    common: Common,
) -> None:
    """Rank fields by permutation, and retrain without some."""
    _run(partial(api.ablate_features, model, data, k=k), flags, settings, common)


def reproduce(
    paper: Annotated[str, typer.Argument(help="can or hoan.")], flags: StudyFlags, settings: Settings, common: Common
) -> None:
    """Run a paper's experiments and give each claim a verdict."""
    _run(partial(api.reproduce, paper), flags, settings, common)


def report(
    *,
    study: Annotated[str | None, typer.Argument(help="A stored study (default: all, newest first).")] = None,
    out: Out = None,
    format: Annotated[str | None, typer.Option(help="md, csv, json or latex, for --out.")] = None,
    common: Common,
) -> None:
    """Write stored studies to report.html or --out, without training."""
    if format and not out:
        raise InputError("--format needs --out here.")
    destination = Destination.choose(out, format) if out else Destination.default_page()
    store = StudyStore(common.workspace().results)
    results = [store.open(name) for name in ([study] if study else store.names() or [""])]
    names = [result.name for result in results]
    if len(names) > 1 and destination.kind != "html":
        raise InputError(f"Only an HTML page holds several studies. Name one of: {', '.join(names)}.")
    destination.write(results)
    lines = [f"Wrote {destination.path}, with:", *(f"  {name}" for name in names)]
    show(common, {"out": str(destination.path), "studies": names}, lines=lines)


def _run(study: Callable[..., api.Study], flags: StudyFlags, settings: Settings, common: Common) -> None:
    destination = Destination.choose(flags.out, flags.format) if flags.out else None
    printed_as = check_name("format", flags.format, FORMATS) if flags.format and not destination else None
    if printed_as and common.json:
        raise InputError("--json and --format both want stdout. Add --out for the table, or leave one out.")

    workspace = common.workspace(flags.jobs)
    result = study(seeds=flags.seeds, settings=settings, workspace=workspace).result
    if destination:
        destination.write([result])  # first, so that a closed pipe such as `| head` does not cost the files
    if common.json:
        show(common, {"study": result.name, **result.document, "failures": result.failures})
    elif printed_as:
        sys.stdout.write(FORMATS[printed_as].study(result))
    else:
        from rich.console import Console

        from ctrbench.reporting.terminal import print_study

        print_study(Console(), result)

    where = f"Wrote {flags.out}" if destination else f"For the figures: ctrbench report {result.name}"
    workspace.progress.message(where)
    if result.failures:
        raise RunError(f"{len(result.failures)} of the study's runs failed. The first: {result.failures[0]}")
