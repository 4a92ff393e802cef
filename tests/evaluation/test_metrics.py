import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from ctrbench.evaluation.metrics import auc, logloss
from ctrbench.evaluation.ranking import rank_correlation, rising_order
from ctrbench.evaluation.rows import Rows
from ctrbench.evaluation.summary import summarise


def case(seed, count=400):
    """Even seeds have tied scores, and two seeds in three have weights, some of them zero."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < rng.uniform(0.1, 0.9)).astype(np.int8)
    logits = (rng.normal(size=count) + labels).round(6 if seed % 2 else 0).astype(np.float32)
    weights = (rng.exponential(size=count) * (rng.random(count) < 0.9)).astype(np.float32) if seed % 3 else None
    return labels, logits, weights


@pytest.mark.parametrize(("seed", "count"), [*((seed, 400) for seed in range(12)), (0, 200_000), (2, 200_000)])
def test_metrics_equal_scikit_learns(seed, count):
    labels, logits, weights = case(seed, count)
    exact = None if weights is None else weights.astype(float)
    chances, rate = expit(logits.astype(float)), np.average(labels, weights=exact)
    summary = summarise(Rows.of(labels, weights), logits)

    expected = pytest.approx(roc_auc_score(labels, logits, sample_weight=exact), abs=1e-12)
    assert auc(labels, logits, weights) == expected
    assert summary.auc.value == expected
    loss = log_loss(labels, chances, sample_weight=exact)
    assert logloss(labels, logits, weights) == pytest.approx(loss)
    assert summary.logloss.value == pytest.approx(loss)
    assert summary.pr_auc == pytest.approx(average_precision_score(labels, logits, sample_weight=exact))
    assert summary.normalised_entropy == pytest.approx(loss / log_loss(labels, [rate] * count, sample_weight=exact))
    assert summary.calibration == pytest.approx(np.average(chances, weights=exact) / rate)
    assert summary.group_auc is None


def test_auc_leaves_its_inputs_alone():
    labels, logits, _ = case(1)
    before = logits.copy()
    auc(labels, logits)
    assert np.array_equal(logits, before)


def test_confident_mistakes_have_finite_logloss():
    assert logloss(np.array([0, 1]), np.array([40, -40], np.float32)) == pytest.approx(40)


@pytest.mark.parametrize("seed", range(6))
def test_group_auc_is_the_weighted_mean_of_each_users_auc(seed):
    labels, logits, weights = case(seed)
    users = np.random.default_rng(seed).integers(60, size=len(labels)) * 1000 - 7
    each = np.ones(len(labels)) if weights is None else weights.astype(float)
    mixed = [rows for user in set(users) if len(set(labels[rows := (users == user) & (each > 0)])) == 2]
    aucs = [roc_auc_score(labels[rows], logits[rows], sample_weight=each[rows]) for rows in mixed]
    expected = np.average(aucs, weights=[each[rows].sum() for rows in mixed])
    assert summarise(Rows.of(labels, weights, users), logits).group_auc == pytest.approx(expected)


def test_group_auc_is_unknown_when_no_user_has_both_labels():
    labels, logits, _ = case(0)
    assert summarise(Rows.of(labels, groups=np.arange(len(labels))), logits).group_auc is None


def test_reliability_equals_scikit_learns_quantile_curve():
    labels, logits, _ = case(3)
    weight, predicted, observed = np.array(summarise(Rows.of(labels), logits).reliability).T
    expected = calibration_curve(labels, expit(logits), n_bins=10, strategy="quantile")
    np.testing.assert_allclose([observed / weight, predicted / weight], expected, rtol=1e-5)


def test_constant_scores_share_one_reliability_bin():
    summary = summarise(Rows.of(np.arange(100) < 30), np.zeros(100))
    assert [totals for totals in summary.reliability if totals[0]] == [(100, 50, 30)]
    assert summary.auc.value == pytest.approx(0.5)


def test_rising_order_is_a_stable_argsort():
    extremes = [0.0, -0.0, 1e-45, -1e-45, 3e38, -3e38, np.inf, -np.inf]
    scores = np.random.default_rng(0).choice([*extremes, *case(1)[1]], 5000).astype(np.float32)
    assert np.array_equal(rising_order(scores), np.argsort(scores, kind="stable"))


def test_rank_correlation_equals_scipys():
    first, second = np.random.default_rng(0).integers(6, size=(2, 20))
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second).statistic)
    assert rank_correlation(first, np.ones(20)) is None
