from dataclasses import replace

import numpy as np
import pytest

from ctrbench.runs.executor import LocalExecutor
from ctrbench.runs.folder import RunStore
from ctrbench.specs.errors import InputError
from ctrbench.specs.settings import Settings
from ctrbench.studies.embed_size import embed_size
from ctrbench.studies.features import features, hoan_features
from ctrbench.studies.overfitting import overfitting

CPU = Settings(device="cpu")


def test_embed_size_compares_each_size_with_the_models_best(made_up, scripted):
    executor = scripted(lambda spec: {4: 3.0, 8: 0.2, 16: None}[spec.train.embed])
    result = embed_size(made_up(), ["can", "fm"], [8, 16, 4], CPU, 5, executor)
    rows = result.document["rows"]
    assert [(row["model"], row["embed"]) for row in rows] == [(m, size) for m in ("can", "fm") for size in (4, 8, 16)]
    for small, best, failed in (rows[:3], rows[3:]):
        assert small["delta_auc"] == pytest.approx(small["auc"] - best["auc"])
        assert small["p"] < 0.05
        assert failed["auc"] == "failed"
    assert [line.x for plot in result.plots for line in plot.series] == [(4, 8)] * 4
    assert len(executor.rounds) == 1


@pytest.mark.parametrize(
    ("sizes", "embed", "cause"),
    [([], None, "one size"), ([8, 8], None, "twice"), ([0], None, "above 0"), ([8], 4, "--sizes")],
)
def test_embed_size_refuses_bad_sizes(made_up, scripted, sizes, embed, cause):
    with pytest.raises(InputError, match=cause):
        embed_size(made_up(), ["can"], sizes, replace(CPU, embed=embed), 2, scripted(None))


@pytest.mark.parametrize("protocol", ["can", "bars"])
def test_overfitting_measures_the_fall_from_the_peak_without_l2(made_up, scripted, protocol):
    def curve(spec):
        return [0.7, 0.9, 0.8 + spec.seed / 1000] if spec.model == "dnn" else [0.85, 0.84, 0.83]

    executor = scripted(lambda spec: 1.0, curve=curve)
    result = overfitting(made_up(), ["dnn", "can"], replace(CPU, protocol=protocol), 3, executor)
    assert {(s.train.l2, s.train.table_l2, s.train.patience, s.train.epochs) for s in executor.rounds[0]} == {
        (0, 0, 0, 10)
    }
    dnn, can = result.document["rows"]
    assert (dnn["peak_auc"], dnn["peak_epoch"], dnn["fall"]) == pytest.approx((0.9, 2, 0.099))
    assert (can["peak_epoch"], can["fall"], can["delta_fall"]) == pytest.approx((1, 0.02, -0.079))
    assert [point.value for point in result.plots[0].series[0].y] == pytest.approx([0.7, 0.9, 0.801])


def test_hoan_features_drops_by_attention_received(made_up, scripted, inspected):
    dataset = made_up(extras=("truth",))
    executor = scripted(lambda spec: 3.0 if spec.train.drop == ("f0", "f1") else 0.5)
    result = hoan_features(dataset, 2, CPU, 5, executor)
    assert result.document["ranking"] == [f"f{index}" for index in range(12)]
    assert result.document["fields"][0]["attention"] == pytest.approx(12 * 12 / 78)
    assert result.document["correlation"] == pytest.approx(-1)
    assert [row["verdict"] for row in result.document["rows"]] == ["baseline", "worse", "unclear", "unclear"]
    assert result.tables[1].notes[-1].startswith("Attention found the planted fields")
    assert {spec.train.batch for specs in executor.rounds for spec in specs} == {4096}
    drops = [spec.train.drop for spec in executor.rounds[1]]
    assert drops[:10] == [("f0", "f1")] * 5 + [("f10", "f11")] * 5
    assert len(set(drops[10:])) > 1
    assert {len(drop) for drop in drops} == {2}

    inspected.clear()
    assert hoan_features(dataset, 2, CPU, 5, executor) == result
    assert not inspected


def test_even_attention_is_not_said_to_find_the_planted_fields(made_up, scripted, inspected, monkeypatch):
    dataset = made_up(extras=("truth",))
    even = [field.name for field in dataset.schema.fields], np.full((12, 12), 1 / 12)
    monkeypatch.setattr("ctrbench.training.inspection.attention_map", lambda folder, dataset: even)
    result = hoan_features(dataset, 2, CPU, 2, scripted(lambda spec: 1.0))
    assert result.document["correlation"] is None
    assert "almost even" in result.tables[1].notes[-2]
    assert "did not find" in result.tables[1].notes[-1]


def test_features_ranks_by_permutation_among_the_fields_left(made_up, scripted, inspected):
    executor = scripted(lambda spec: 1.0)
    result = features(made_up(extras=("truth",)), "dnn", 1, replace(CPU, drop=("f11",)), 2, executor)
    assert result.document["ranking"] == [f"f{index}" for index in range(10, -1, -1)]
    assert executor.rounds[1][0].train.drop == ("f10", "f11")
    assert "did not find" in result.tables[1].notes[-1]


@pytest.mark.parametrize(("k", "drop"), [(0, ()), (7, ()), (6, ("f0",))])
def test_k_above_half_the_fields_is_refused_before_training(made_up, scripted, k, drop):
    executor = scripted(None)
    with pytest.raises(InputError, match="at most half"):
        hoan_features(made_up(), k, replace(CPU, drop=drop), 2, executor)
    assert not executor.rounds


def test_ablations_survive_when_every_run_fails(made_up, scripted):
    dataset, executor = made_up(), scripted(lambda spec: None)
    for result in (
        hoan_features(dataset, 2, CPU, 2, executor),
        overfitting(dataset, ["dnn"], CPU, 2, executor),
        embed_size(dataset, ["can"], [8], CPU, 2, executor),
    ):
        assert "failed" in result.tables[0].rows[0].cells
        assert len(result.failures) == 2


def test_trained_models_rank_the_noise_field_last_by_permutation(tiny, tmp_path):
    settings = replace(CPU, embed=4, batch=128, lr=0.02, l2=1e-5, epochs=4)
    result = hoan_features(tiny, 1, settings, 1, LocalExecutor(RunStore(tmp_path)))
    fields = result.document["fields"]
    assert min(fields, key=lambda row: row["permutation"])["field"] == "noise"
    assert sum(row["attention"] for row in fields) == pytest.approx(5, rel=1e-3)
