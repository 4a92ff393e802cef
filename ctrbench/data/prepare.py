"""`prepare`: from a built-in data set's name, a path or a data frame to a stored data set."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ctrbench.data import config, jobs
from ctrbench.data.catalogue import SOURCES
from ctrbench.data.files import Files
from ctrbench.data.options import PrepareOptions
from ctrbench.data.pipeline import build
from ctrbench.data.screening import Outcome
from ctrbench.data.source import Job
from ctrbench.data.store import drafting
from ctrbench.data.users import NO_GROUP
from ctrbench.specs.errors import check_name
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import Dataset


@dataclass(frozen=True)
class ColumnReport:
    """What became of one column. The counts are of the training split, and None where there are none."""

    name: str
    kind: str  # category, number, list, ignored, or a role: label, time, group, weight, score
    distinct: int | None  # of a number, its buckets
    missing: int | None
    note: str


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    columns: tuple[ColumnReport, ...]


def prepare(what: str | Path | pl.DataFrame, root: Path, options: PrepareOptions, progress: Progress) -> Prepared:
    """Split, encode and store rows under `root`, in place of any data set of the same name."""
    options = config.settle(options)
    if isinstance(what, str) and re.fullmatch(r"[\w-]+", what) and (what in SOURCES or not Path(what).exists()):
        source = SOURCES[check_name("data set or file", what, SOURCES)]
        name = options.name or source.name
        with drafting(root, name, progress) as (draft, scratch):
            job = jobs.built_in_job(source, options, root, scratch, progress)
            schema, outcomes = build(job, name, draft, scratch, progress)
    else:
        table = Files(Path(what).expanduser()) if isinstance(what, str | Path) else pl.DataFrame(what)
        name = options.name or (jobs.table_name(table.path) if isinstance(table, Files) else "table")
        job = jobs.table_job(table, options, progress)
        with drafting(root, name, progress) as (draft, scratch):
            schema, outcomes = build(job, name, draft, scratch, progress)
    for outcome in outcomes:
        if outcome.alarming:
            verdict = "" if outcome.kept else " It is left out."
            progress.message(f"{outcome.fitted.rule.name!r} {outcome.note}.{verdict}")
    return Prepared(Dataset(root / name, schema), _report(job, outcomes))


def _report(job: Job, outcomes: list[Outcome]) -> tuple[ColumnReport, ...]:
    roles = {role: getattr(job.encoding, role) for role in ("label", "time", "group", "weight", "score")}
    notes = {"time": f"format {job.encoding.time_format}"}
    if job.source == "table" and not job.options.group:
        notes["group"] = f"intervals allow for a user's rows being alike; see --group {NO_GROUP}"
    reports = [ColumnReport(name, role, None, None, notes.get(role, "")) for role, name in roles.items() if name]
    for outcome in outcomes:
        fitted, rule = outcome.fitted, outcome.fitted.rule
        note = outcome.note or (f"the {rule.part} of {rule.column}" if rule.part else job.remarks.get(rule.name, ""))
        kind = rule.kind if outcome.kept else "ignored"
        reports.append(ColumnReport(rule.name, kind, fitted.distinct, fitted.missing, note))
    return (*reports, *(ColumnReport(name, "ignored", None, None, reason) for name, reason in job.ignored.items()))
