import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from ctrbench.runs.executor import LocalExecutor
from ctrbench.runs.folder import RunStore
from ctrbench.specs.errors import InputError
from ctrbench.specs.run import LOGITS_FILE
from ctrbench.specs.settings import Settings
from ctrbench.studies.compare import compare
from ctrbench.studies.store import StudyStore

CPU = Settings(device="cpu")
ERRORS = {"lr": 3.0, "fm": 0.5, "dnn": 0.5}


def by_model(spec):
    return ERRORS[spec.model]


def verdicts(result):
    return {row["model"]: row["verdict"] for row in result.document["models"]}


def test_a_worse_model_is_told_from_the_best_and_an_equal_one_is_not(made_up, scripted):
    result = compare(made_up(), list(ERRORS), CPU, 5, scripted(by_model))
    assert list(verdicts(result).values()) == ["best", "unclear", "worse"]
    assert [row.strong for row in result.tables[0].rows] == [True, True, False]
    assert "corrected for 3 comparisons" in result.tables[0].notes[0]
    assert len(result.document["pairs"]) == 3
    for pair in result.document["pairs"]:
        assert pair["significant"] == (pair["a"] == "lr") == (pair["p"] < 0.05) == (pair["high"] < 0)
        assert pair["low"] < pair["delta_auc"] < 0


def test_a_baseline_needs_fewer_comparisons(made_up, scripted):
    result = compare(made_up(), list(ERRORS), CPU, 5, scripted(by_model), baseline="lr")
    assert verdicts(result) == {"lr": "baseline", "fm": "better", "dnn": "better"}
    assert [pair["b"] for pair in result.document["pairs"]] == ["lr", "lr"]
    assert "corrected for 2 comparisons" in result.tables[0].notes[0]


def test_one_seed_claims_no_winner(made_up, scripted):
    result = compare(made_up(), ["lr", "fm"], CPU, 1, scripted(by_model))
    assert set(verdicts(result).values()) == {"untested"}
    assert not any(row.strong for row in result.tables[0].rows)
    (pair,) = result.document["pairs"]
    assert (pair["p"], pair["significant"]) == (None, False)


def test_weights_production_scores_and_the_ceiling(made_up, scripted, columns):
    executor = scripted(by_model)
    result = compare(made_up(extras=("weight", "group", "score", "truth")), ["fm"], CPU, 5, executor, "production")

    def weighted(scores):
        return roc_auc_score(columns["label"], scores, sample_weight=columns["weight"])

    fm, production = result.document["models"]
    assert fm["auc"] == pytest.approx(
        np.mean([weighted(np.load(executor.folder / r / LOGITS_FILE)) for r in fm["runs"]])
    )
    assert production["auc"] == pytest.approx(weighted(columns["score"]))
    assert verdicts(result) == {"fm": "better", "production": "baseline"}
    assert any("generated" in note and f"{weighted(columns['truth']):.4f}" in note for note in result.tables[0].notes)
    assert all("generated" in shown.title for shown in (*result.tables, *result.plots))
    assert "group_auc" in result.tables[1].records()[0]


def test_failed_runs_show_as_failed_and_the_rest_is_compared(made_up, scripted):
    executor = scripted(
        lambda spec: None if spec.model == "dnn" or (spec.model, spec.seed) == ("lr", 1) else by_model(spec)
    )
    result = compare(made_up(), list(ERRORS), CPU, 5, executor)
    assert verdicts(result) == {"fm": "best", "lr": "worse", "dnn": "failed"}
    assert [row["seeds"] for row in result.tables[2].records()] == ["5 of 5", "4 of 5", "0 of 5"]
    assert len(result.failures) == 6
    assert result.failures[0] == "lr failed on logs with seed 1: the loss diverged"


@pytest.mark.parametrize("baseline", [None, "fm"])
def test_a_study_whose_runs_all_fail_still_has_a_table(made_up, scripted, baseline):
    result = compare(made_up(), ["lr", "fm"], CPU, 2, scripted(lambda spec: None), baseline)
    assert verdicts(result) == {"lr": "failed", "fm": "failed"}
    assert result.plots == ()


@pytest.mark.parametrize(
    ("models", "seeds", "baseline", "cause"),
    [
        (["fm", "fm"], 2, None, "listed twice"),
        ([], 2, None, "at least one model"),
        (["fm"], 0, None, "--seeds"),
        (["fm", "dnn"], 2, "dn", "Did you mean 'dnn'"),
        (["fm"], 2, "production", "Unknown baseline"),
    ],
)
def test_bad_input_is_refused_before_training(made_up, scripted, models, seeds, baseline, cause):
    executor = scripted(by_model)
    with pytest.raises(InputError, match=cause):
        compare(made_up(), models, CPU, seeds, executor, baseline)
    assert not executor.rounds


def test_summaries_are_reused_and_damaged_ones_remade(made_up, scripted):
    dataset, executor = made_up(), scripted(by_model)
    first = compare(dataset, ["lr", "fm"], CPU, 2, executor)
    damaged, *others = executor.folder.iterdir()
    (damaged / "summary.json").write_text("{")
    for folder in others:
        (folder / LOGITS_FILE).unlink()
    assert compare(dataset, ["lr", "fm"], CPU, 2, executor) == first


def test_results_are_stored_and_read_back(made_up, scripted, tmp_path):
    store = StudyStore(tmp_path)
    with pytest.raises(InputError, match="No study is stored"):
        store.open("any")
    result = compare(made_up(), ["lr", "fm"], CPU, 2, scripted(by_model))
    store.save(result)
    assert store.names() == [result.name]
    assert store.open(result.name) == result
    with pytest.raises(InputError, match=f"Did you mean '{result.name}'"):
        store.open("compare-logs")


def test_trained_runs_are_compared_again_without_heavy_imports(tiny, tmp_path):
    settings = Settings(embed=4, epochs=2, device="cpu")
    result = compare(tiny, ["lr", "fm"], settings, 2, LocalExecutor(store := RunStore(tmp_path)))
    for row in result.document["models"]:
        scores = [store.open(name).record.test for name in row["runs"]]
        assert (row["auc"], row["logloss"]) == pytest.approx(np.mean([(s.auc, s.logloss) for s in scores], axis=0))
    script = f"""
import json, sys
from pathlib import Path
from ctrbench.runs.executor import LocalExecutor, RunStore
from ctrbench.studies.compare import Dataset, Settings, compare
data, results = map(Path, sys.argv[1:])
result = compare(Dataset.open(data), ["lr", "fm"], {settings!r}, 2, LocalExecutor(RunStore(results)))
print(json.dumps([result.document, list(sys.modules)]))
"""
    document, modules = json.loads(subprocess.check_output([sys.executable, "-c", script, tiny.folder, tmp_path]))
    assert document == result.document
    assert not {"torch", "polars", "sklearn", "matplotlib", "numba", "scipy.stats"} & set(modules)
