import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from generated import write_dataset
from helpers import run_for
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from ctrbench.runs.folder import Failure
from ctrbench.specs.schema import RARE
from ctrbench.training.inspection import attention_map, permutation_importance
from ctrbench.training.scorer import Scorer

OVERFIT = {"l2": 0, "epochs": 20, "lr": 0.01}


@pytest.mark.parametrize("weighted", [False, True])
def test_stops_early_and_keeps_the_best_epochs_weights(tmp_path, weighted):
    dataset = write_dataset(tmp_path / "data", weighted=weighted)
    run = run_for(tmp_path, dataset, "dnn", **OVERFIT)
    curve = [epoch.valid_auc for epoch in run.record.epochs]
    assert run.record.best_epoch == np.argmax(curve) + 1 == len(curve) - 2
    for split, recorded in ("valid", run.record.valid), ("test", run.record.test):
        table = pq.read_table(dataset.path(split))
        scores = expit(Scorer.load(run.folder).logits(table).astype(float))
        weights = table["weight"].to_numpy() if weighted else None
        assert recorded.auc == pytest.approx(roc_auc_score(table["label"], scores, sample_weight=weights), abs=1e-5)
        assert recorded.logloss == pytest.approx(log_loss(table["label"], scores, sample_weight=weights), abs=1e-6)


def test_can_decays_the_rate_every_epoch_and_patience_zero_never_stops(tiny, tmp_path):
    epochs = run_for(tmp_path, tiny, "dnn", **OVERFIT | {"epochs": 8, "patience": 0}).record.epochs
    assert [epoch.lr for epoch in epochs] == pytest.approx(0.01 * 0.9 ** np.arange(8))


def test_bars_cuts_the_rate_after_a_stall(tiny, tmp_path):
    record = run_for(tmp_path, tiny, "dnn", protocol="bars", **OVERFIT).record
    curve = [epoch.valid_auc for epoch in record.epochs]
    cuts = [auc <= max(curve[:i], default=0) for i, auc in enumerate(curve[:-1])]
    assert any(cuts)
    assert [epoch.lr for epoch in record.epochs] == pytest.approx(0.01 * 0.1 ** np.cumsum([0, *cuts]))


def test_a_model_that_has_not_started_to_learn_is_not_stopped(tiny, tmp_path):
    assert len(run_for(tmp_path, tiny, "lr", lr=1e-12, epochs=6).record.epochs) == 6


def test_the_same_spec_gives_the_same_numbers_and_another_seed_does_not(tiny, tmp_path):
    first, again, other = (run_for(tmp_path / str(i), tiny, "dacn", seed=seed) for i, seed in enumerate([0, 0, 1]))
    assert np.array_equal(first.logits(), again.logits())
    assert not np.array_equal(first.logits(), other.logits())


def test_training_leaves_the_process_as_it_found_it(tiny, tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    run_for(tmp_path, tiny, "lr")
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == torch.get_num_threads()
    assert np.float32(1e-40) * np.float32(2) > 0


@pytest.mark.parametrize("model", ["fm", "dnn", "hoan"])
@pytest.mark.parametrize("lr", [1e3, 1e30])
def test_divergence_fails_the_run_with_its_cause(tiny, tmp_path, model, lr):
    outcome = run_for(tmp_path, tiny, model, lr=lr)
    assert isinstance(outcome, Failure) and "diverged in epoch 1" in outcome.cause


def test_one_click_in_a_thousand_at_batch_32(tmp_path):
    dataset = write_dataset(tmp_path / "rare", rows=(4000, 4000, 4000), names=("item", "noise"), bias=-7)
    assert dataset.schema.positives["train"] < 12
    assert run_for(tmp_path, dataset, "dnn", batch=32, epochs=1).record.test.logloss < 0.05


def test_33_rows_at_batch_32_with_batch_norm(tmp_path):
    dataset = write_dataset(tmp_path / "few", rows=(33, 30, 30))
    assert np.isfinite(run_for(tmp_path, dataset, "dnn", batch=32, set=("batch_norm=true",)).record.test.logloss)


def test_a_row_that_training_never_saw_is_zero(tiny, tmp_path):
    scorer = Scorer.load(run_for(tmp_path, tiny, "fm", l2=0).folder)
    assert not scorer.module().table[scorer.layout.fields[0].offset + RARE].any()


def test_scoring_takes_longer_lists_than_were_prepared(tiny, tmp_path):
    scorer, table = Scorer.load(run_for(tmp_path, tiny, "lr").folder), pq.read_table(tiny.path("test")).slice(0, 3)
    table = table.take([0, 0, 0]).drop_columns("id:tags").append_column("id:tags", [[[2], [2] * 2, [2] * 9]])
    one, two, nine = scorer.logits(table)
    assert nine - one == pytest.approx(8 * (two - one), abs=1e-5) and two != one


def test_inspection_finds_the_noise_field(tiny, tmp_path):
    run = run_for(tmp_path, tiny, "can", drop=("item",))
    falls = permutation_importance(run.folder, tiny)
    assert list(falls) == ["user", "price", "tags", "noise"]
    assert abs(falls.pop("noise")) < 0.01 < min(falls.values())
    names, attention = attention_map(run.folder, tiny)
    assert len(names) == 4
    np.testing.assert_allclose(attention.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("model", ["lr", "dnn"])
def test_a_small_log_of_rare_clicks_gets_scores_at_its_click_rate(tmp_path, model):
    dataset = write_dataset(tmp_path / "rare", rows=(3000, 1000, 1000), bias=-6)
    run = run_for(tmp_path, dataset, model, batch=512, lr=1e-3)
    scorer, rate = Scorer.load(run.folder), dataset.schema.positives["train"] / 3000
    assert run.record.logit_shift < -1
    assert expit(scorer.logits(pq.read_table(dataset.path("train")))).mean() == pytest.approx(rate, rel=1e-3)
    np.testing.assert_allclose(scorer.logits(pq.read_table(dataset.path("test"))), run.logits(), atol=1e-5)
    assert run.record.valid.logloss < 0.2
