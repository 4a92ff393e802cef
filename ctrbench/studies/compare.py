"""Which model is better, and is the difference real?"""

from collections.abc import Mapping, Sequence
from typing import Any

from ctrbench.runs.executor import Executor
from ctrbench.specs.errors import check_name
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import Settings
from ctrbench.studies.arms import Arm, plan_models, train
from ctrbench.studies.details import cost_table, metrics_table, reliability_plots
from ctrbench.studies.findings import Findings, data_title, settings_note
from ctrbench.studies.judge import Judge, samples
from ctrbench.studies.result import StudyResult, Table
from ctrbench.studies.standings import MODEL, SCORE_COLUMNS, Standings, estimate, plain_mean

PRODUCTION = "production"  # the row of the data's own `score` column


def compare(
    dataset: Dataset,
    models: Sequence[str],
    settings: Settings,
    seeds: int,
    executor: Executor,
    baseline: str | None = None,
) -> StudyResult:
    plans = plan_models(dataset, models, settings, seeds)
    if baseline is not None:
        check_name("baseline", baseline, [*models, *([PRODUCTION] if "score" in dataset.schema.extras else [])])
    (arms,) = train(executor, plans)
    return compare_arms(dataset, arms, executor.progress, baseline).result("compare", "Comparison of models", baseline)


def compare_arms(
    dataset: Dataset, arms: Mapping[str, Arm], progress: Progress, baseline: str | None = None
) -> Findings:
    judge, data = Judge(dataset, progress), data_title(dataset)
    summaries = judge.arms(arms)
    if "score" in dataset.schema.extras:
        summaries[PRODUCTION] = judge.column("score")
    aucs, losses = samples(summaries, "auc"), samples(summaries, "logloss")
    standings = Standings(aucs, baseline)
    labels = [*standings.order, *(label for label in arms if label not in summaries)]
    rows = tuple(standings.row(label, losses) for label in labels)
    notes = (*standings.notes(), *judge.notes, settings_note(arms))
    ranked = {label: summaries[label] for label in standings.order}
    tables = (
        Table("compare", f"Test scores on {data}", (MODEL, *SCORE_COLUMNS), rows, notes),
        metrics_table(ranked | ({"ceiling": judge.ceiling} if judge.ceiling else {}), data),
        cost_table({label: arms[label] for label in labels if label in arms}, data),
    )
    plots = (*standings.plots("differences", f"Differences between models on {data}"), *reliability_plots(ranked, data))
    models = [
        {
            "model": label,
            "auc": plain_mean(aucs.get(label)),
            "logloss": plain_mean(losses.get(label)),
            "runs": [run.name for run in arms[label].runs.values()] if label in arms else [],
            "verdict": standings.verdict(label),
        }
        for label in labels
    ]
    document = {"models": models, "pairs": _pairs(standings), "detectable_auc": standings.detectable}
    return Findings(arms, {"auc": aucs, "logloss": losses}, tables, plots, document)


def _pairs(standings: Standings) -> list[dict[str, Any]]:
    pairs = []
    for (a, b), gap in standings.pairs.items():
        delta = estimate(gap, standings.family)
        test = {"p": gap.p(standings.family), "significant": gap.significant(standings.family)}
        pairs.append({"a": a, "b": b, "delta_auc": delta.value, "low": delta.low, "high": delta.high, **test})
    return pairs
