import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from ctrbench.evaluation.metrics import auc, logloss
from ctrbench.evaluation.rows import BLOCKS, Rows
from ctrbench.evaluation.significance import Effect, Reading, difference, mean
from ctrbench.evaluation.summary import summarise

World = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "statistics_check.py"))["World"]


def two_models(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.random(count) < 0.3
    return labels, (labels + rng.normal(size=count) + 0.5 * rng.normal(size=(2, count))).round(1).astype(np.float32)


def test_row_variance_is_delongs():
    labels, scores = two_models(600)
    first, second = ((np.sign(one[labels, None] - one[~labels]) + 1) / 2 for one in scores)
    wins = first - second
    expected = wins.mean(axis=1).var(ddof=1) / labels.sum() + wins.mean(axis=0).var(ddof=1) / (~labels).sum()
    gap = difference(*(summarise(Rows.of(labels), one).auc for one in scores))
    assert gap.value == pytest.approx(wins.mean())
    assert gap.row_variance == pytest.approx(expected, rel=0.005)


def test_dealing_rows_into_blocks_keeps_the_variance():
    labels, (logits, _) = two_models(20 * BLOCKS)
    losses = np.logaddexp(0, np.where(labels, -logits, logits))
    effect = mean(summarise(Rows.of(labels), logits).logloss)
    assert effect.radius() == pytest.approx(1.96 * stats.sem(losses), rel=0.05)


@pytest.mark.parametrize("metric", [auc, logloss])
def test_weighted_variance_by_user_matches_a_bootstrap_of_users(metric):
    rng = np.random.default_rng(0)
    labels, scores = two_models(3000)
    users, weights = rng.integers(150, size=3000), rng.exponential(size=3000)
    scores[0] += rng.normal(0, 0.5, 150)[users] * labels
    redrawn = (weights * np.bincount(rng.integers(150, size=150), minlength=150)[users] for _ in range(1000))
    expected = np.std([metric(labels, scores[0], w) - metric(labels, scores[1], w) for w in redrawn])
    gap = difference(*(getattr(summarise(Rows.of(labels, weights, users), one), metric.__name__) for one in scores))
    assert np.sqrt(gap.row_variance) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_seeds_alone_give_the_paired_t_test(seeds):
    first, second = np.random.default_rng(seeds).normal(size=(2, seeds))
    gap = difference(*(dict(enumerate(map(Reading, values))) for values in (first, second)))
    expected = stats.ttest_rel(first, second)
    assert gap.p() == pytest.approx(expected.pvalue)
    assert gap.value + gap.radius() == pytest.approx(expected.confidence_interval().high)


def test_noise_that_each_seed_has_on_each_row_is_counted_once():
    rng = np.random.default_rng(0)
    influence = rng.normal(0, 1, 20_000) + rng.normal(0, 2, (3, 20_000))
    effect = mean({seed: Reading(0.0, tuple(row), 19_999) for seed, row in enumerate(influence)})
    assert effect.row_variance == pytest.approx(20_000, rel=0.1)
    assert effect.interaction == pytest.approx(20_000 * 4 / 3, rel=0.03)


def test_p_values_agree_with_intervals():
    rng = np.random.default_rng(0)
    for _ in range(200):
        seed_variance, row_variance, interaction = rng.exponential(size=3)
        effect = Effect(rng.normal(0, 10), seed_variance, rng.integers(1, 6), row_variance, 30, interaction)
        family = rng.integers(1, 20)
        assert (effect.p(family) < 0.05) == effect.significant(family)
        assert replace(effect, value=effect.radius(family)).p(family) == pytest.approx(0.05)


def test_one_seed_or_one_user_tests_nothing():
    labels, scores = two_models(300)
    one_seed = difference(*({0: summarise(Rows.of(labels), one).auc} for one in scores * [[1], [-1]]))
    one_user = difference(*(summarise(Rows.of(labels, groups=np.zeros(300)), one).auc for one in scores * [[1], [-1]]))
    for gap in (one_seed, one_user):
        assert gap.value > 0.3
        assert (gap.radius(), gap.p(), gap.detectable(), gap.significant()) == (None, None, None, False)


def test_identical_scores_do_not_differ():
    labels, (scores, _) = two_models(300)
    reading = summarise(Rows.of(labels), scores).auc
    gap = difference({0: reading, 1: reading}, reading)
    assert (gap.value, gap.p(), gap.significant()) == (0, 1, False)


def test_differences_pair_the_seeds_that_both_sides_have():
    first, second = {0: Reading(9), 1: Reading(2), 2: Reading(4)}, {1: Reading(1), 2: Reading(2), 3: Reading(7)}
    assert difference(first, second).value == 1.5
    assert difference({0: Reading(1)}, {1: Reading(1)}) is None


@pytest.mark.parametrize(
    "world",
    [
        World((0, 0), seeds=3, weighted=True),
        World((0, 0.05), seeds=2),
        World((0.01,) * 4, seeds=3),
        World((0, 0), seeds=3, users=40),
    ],
    ids=["row noise", "seed noise", "best of four", "users"],
)
def test_equal_models_are_seldom_called_different(world):
    assert world.rates(300)[0] <= stats.binom.ppf(0.99, 300, 0.05) / 300


def test_the_simulation_catches_a_test_that_ignores_users():
    assert World((0, 0), users=20, ignore_users=True).rates(100)[0] > 0.12


@pytest.mark.parametrize("world", [World(), World(users=40)], ids=["rows", "users"])
def test_a_gap_of_the_stated_detectable_size_is_mostly_found(world):
    assert 0.65 < replace(world, gap=world.rates(30)[1]).rates(120)[0] < 0.92
