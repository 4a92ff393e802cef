"""Runs a paper's experiments and gives each of its claims a verdict."""

from collections.abc import Mapping
from dataclasses import fields, replace

from ctrbench.runs.executor import Executor
from ctrbench.specs.errors import check_name
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import Settings
from ctrbench.studies.claims import verdict_tables
from ctrbench.studies.findings import complete
from ctrbench.studies.papers import Paper, can, hoan
from ctrbench.studies.result import Column, Row, StudyResult, Table

PAPERS = {"can": can.PAPER, "hoan": hoan.PAPER}  # each under the name of its protocol


def reproduce(
    paper: str, datasets: Mapping[str, Dataset], settings: Settings, seeds: int, executor: Executor
) -> StudyResult:
    chosen = PAPERS[check_name("paper", paper, PAPERS)]
    prepared = {name: datasets[name] for name in chosen.data if name in datasets}
    settings = replace(settings, protocol=settings.protocol or paper)
    experiments = chosen.run(prepared, settings, seeds, executor) if prepared else {}

    claims, evidence = verdict_tables(chosen.claims, experiments)
    differences = (*_data_differences(chosen, prepared), *_option_differences(paper, settings), *chosen.differences)
    columns = Column("number", "#", "count"), Column("difference", "difference", "text")
    rows = tuple(map(Row, enumerate(differences, 1)))
    tables = [claims, Table("differences", "How this differs from the paper", columns, rows), evidence]
    plots = []
    for name, found in experiments.items():
        tables += [replace(table, name=_within(name, table.name)) for table in found.tables]
        plots += [replace(plot, name=_within(name, plot.name)) for plot in found.plots]
    document = {
        "claims": claims.records(),
        "rows": [
            {"experiment": name, **row} for name, found in experiments.items() for row in found.tables[0].records()
        ],
        "evidence": evidence.records(),
        "differences": list(differences),
    }
    shown = tuple(table for table in tables if table.rows)
    result = StudyResult(f"reproduce-{paper}", chosen.title, shown, tuple(plots), document=document)
    return complete(result, [arm for found in experiments.values() for arm in found.arms.items()])


def _within(experiment: str, name: str) -> str:
    return name if name.startswith(experiment) else f"{experiment}-{name}"


def _data_differences(paper: Paper, prepared: Mapping[str, Dataset]) -> list[str]:
    differences = []
    for name, (rows, origin) in paper.data.items():
        if name not in prepared:
            differences.append(f"{name} is not prepared, so its claims are not run. See `ctrbench prepare {name}`.")
            continue
        schema = prepared[name].schema
        if abs(schema.rows["train"] / rows - 1) > 0.01:
            differences.append(
                f"{name} has {schema.rows['train']:,} training rows; the paper implies {rows:,} ({origin})."
            )
        if schema.min_count > 1:
            differences.append(f"{name} has a min count of {schema.min_count} by default; the paper states none.")
    return differences


def _option_differences(paper: str, settings: Settings) -> list[str]:
    standard = Settings(protocol=paper)
    changed = [
        f"--{field.name.replace('_', '-')} {','.join(value) if isinstance(value, tuple) else value}"
        for field in fields(Settings)
        if (value := getattr(settings, field.name)) != getattr(standard, field.name)
    ]
    return [f"Options given on top of the paper's protocol: {' '.join(changed)}."] if changed else []
