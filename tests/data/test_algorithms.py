"""Seeded property tests of the interner, the sampler, the splits and the buckets."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from ctrbench.data import scaling, screening, splitting
from ctrbench.data.encoding import NumberRule
from ctrbench.data.interner import Interner
from ctrbench.data.writer import Ragged

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_interner_gives_each_value_one_lasting_code(seed):
    rng, interner, codes = np.random.default_rng(seed), Interner(), {None: 0}
    for _ in range(6):
        drawn = [None if n % 11 == 0 else f"v{n}" * (n % 5) for n in rng.integers(0, 50_000, rng.integers(0, 15_000))]
        for value, code in zip(drawn, interner.add(pl.Series(drawn, dtype=pl.String)), strict=True):
            assert codes.setdefault(value, code) == code
    assert [None, *interner.values()] == sorted(codes, key=codes.get)
    assert interner.find(pl.Series([*codes, "never"]), -1).tolist() == [*codes.values(), -1]


def sampled(rows, size, seed, chunk):
    sample = splitting.Sample(size, seed)
    admitted = np.concatenate([sample.offer(min(chunk, rows - start)) for start in range(0, rows, chunk)])
    return np.flatnonzero(admitted)[sample.chosen()]


@seeds
def test_sample_is_exact_and_ignores_chunks(seed):
    chosen = sampled(5000, 300, seed, 5000)
    assert chosen.size == 300
    assert np.array_equal(chosen, sampled(5000, 300, seed, 37))
    assert sampled(200, 300, seed, 37).size == 200


def test_every_row_is_equally_likely_to_be_sampled_or_tested():
    chosen = np.bincount(np.concatenate([sampled(50, 10, seed, 7) for seed in range(1000)])) / 1000
    tested = np.mean([splitting.at_random(50, seed) == splitting.TEST for seed in range(1000)], axis=0)
    assert np.abs(chosen - 0.2).max() < 0.05
    assert np.abs(tested - 0.1).max() < 0.04


@seeds
def test_time_split_never_trains_on_the_future(seed):
    rng = np.random.default_rng(seed)
    times = rng.integers(0, (3, 5, 50, 500, 10**9)[seed], 2000)
    train, valid, test = (times[splitting.by_time(times) == split] for split in range(3))
    assert train.max() < valid.min() <= valid.max() < test.min()
    assert seed < 2 or train.size == pytest.approx(1600, abs=40)


@seeds
def test_group_split_keeps_groups_whole(seed):
    groups = np.random.default_rng(seed).integers(0, 200, 4000)
    splits = splitting.by_group(groups, seed)
    assert len(set(zip(groups, splits, strict=True))) == len(set(groups))
    assert np.bincount(splits) == pytest.approx([3200, 400, 400], abs=40)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 0.5), (1e15, 0), (-3, -1e9)])
def test_buckets_and_scaling_keep_numbers_of_any_size(scale, shift):
    x = np.random.default_rng(0).normal(size=5000) * scale + shift
    rule = scaling.fit_scale(scaling.fit_edges(NumberRule(), x), [(x, np.ones(x.size))])
    buckets = scaling.buckets(np.sort(x), rule)
    assert np.all(np.diff(buckets) >= 0)
    assert np.bincount(buckets.astype(int)) == pytest.approx([5000 / 64] * 64, abs=2)
    _, scaled = scaling.encode(x, rule, np.unique(buckets))
    assert (scaled.mean(), scaled.std()) == pytest.approx((0, 1), abs=1e-3)


def test_a_frequent_value_has_a_bucket_to_itself():
    x = np.concatenate([np.zeros(9000), np.random.default_rng(0).normal(size=1000)])
    buckets = scaling.buckets(x, scaling.fit_edges(NumberRule(), x))
    assert buckets[0] not in buckets[9000:]


@seeds
def test_lone_auc_is_near_the_fields_true_auc(seed):
    rng = np.random.default_rng(seed)
    rates, ids = rng.random(8), rng.integers(0, 8, 20_000)
    labels = (rng.random(ids.size) < rates[ids]).astype(np.int8)
    assert screening.lone_auc(ids, labels) == pytest.approx(roc_auc_score(labels, rates[ids]), abs=0.015)
    assert screening.lone_auc(np.arange(ids.size), labels) == 0.5


@seeds
def test_ragged_rows_are_taken_like_lists(seed):
    rng = np.random.default_rng(seed)
    lists = [rng.integers(0, 9, length).tolist() for length in rng.integers(1, 200, 30)]
    rows = rng.permutation(30)[:12]
    taken = Ragged(np.concatenate(lists), np.array([len(own) for own in lists], np.uint8)).take(rows)
    assert [part.tolist() for part in np.split(taken.items, np.cumsum(taken.lengths)[:-1])] == [lists[n] for n in rows]
