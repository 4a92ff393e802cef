import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import ctrbench
from ctrbench import InputError, RunError, Settings, Workspace, cli

DOCS = Path(__file__).parents[1] / "docs" / "python.md"


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "data", tmp_path / "results")


def test_the_documented_example_runs_and_the_command_line_shares_its_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("CTRBENCH_DATA", "CTRBENCH_RESULTS"):
        monkeypatch.delenv(name, raising=False)
    made = {}
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1], made)
    log, scores, model = made["log"], made["scores"]["score"], made["model"]
    assert capsys.readouterr() == ("", "")
    assert dict(made["columns"].select("name", "kind").rows()) == {
        "clicked": "label",
        "site": "category",
        "ad": "category",
    }
    assert set(made["table"]["model"]) == {"lr", "fm"}
    assert r"\toprule" in Path("comparison.tex").read_text(encoding="utf-8")
    assert model.reused
    assert scores.filter(log["site"] == "a").min() > scores.filter(log["site"] != "a").max()

    log.with_row_index("row").write_csv("log.csv")
    with pytest.raises(SystemExit, match="0"):
        cli.run(["predict", model.name, "log.csv", "--out", "scores.csv", "--id", "row"])
    written = pl.read_csv("scores.csv")
    assert written["row"].to_list() == list(range(len(log)))
    np.testing.assert_allclose(written["score"], scores, atol=1e-6)
    assert f"AUC {roc_auc_score(log['clicked'], scores):.4f}" in capsys.readouterr().out


def test_a_history_has_a_row_per_epoch(tiny, workspace):
    model = ctrbench.train("lr", tiny, settings=Settings(epochs=3, patience=0), workspace=workspace)
    history = model.history()
    assert not model.reused
    assert history["epoch"].to_list() == [1, 2, 3]
    assert history["valid_auc"].max() == model.record.valid.auc
    assert ctrbench.load(model.run.folder).record == model.record


def test_a_study_keeps_its_numbers_numeric_when_a_model_fails(tiny, workspace):
    settings = Settings(epochs=1, lr=3.0, embed=32, patience=0)
    with pytest.raises(RunError, match="fm failed"):
        ctrbench.train("fm", tiny, settings=settings, workspace=workspace)
    study = ctrbench.compare(["lr", "fm"], tiny, seeds=1, settings=settings, workspace=workspace)
    table = study.table()
    assert table["auc"].dtype == pl.Float64
    assert table.filter(pl.col("auc").is_null())["model"].to_list() == ["fm"]
    assert len(study.result.failures) == 1
    assert "| fm | failed |" in study._repr_markdown_()
    with pytest.raises(InputError, match="Did you mean 'cost'"):
        study.table("costs")


def test_the_package_offers_the_api_and_nothing_else():
    assert {"prepare", "train", "compare", "load"} <= set(dir(ctrbench))
    assert all(hasattr(ctrbench, name) for name in ctrbench.__all__)
    assert not hasattr(ctrbench, "shlex")
