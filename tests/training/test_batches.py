import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from generated import write_dataset
from helpers import job_for

from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import Field, Schema
from ctrbench.training.batches import Rows, SplitReader, shuffled_batches
from ctrbench.training.layout import Layout


def joined(windows):
    return np.concatenate([np.hstack([rows.ids, rows.weights, rows.targets]) for rows in windows])


def test_fields_become_bags_of_weighted_table_rows(tiny):
    counts = ((9, 1), (1, 1))
    fields = Field("c", "category", counts), Field("n", "number", counts), Field("l", "list", counts, max_length=2)
    schema = Schema("x", "table", "x", fields, {}, {}, 1)
    layout = Layout(schema, job_for(tiny, "lr", min_count=5).spec.train)
    stored = {"id:c": [0, 2, 3], "id:n": [0, 3, 1], "value:n": [0, -1.5, 0], "id:l": [[0], [2, 3], [2]]}
    rows = Rows.empty(layout, 3)
    layout.fill(pa.table(stored), rows.ids, rows.weights)
    assert rows.ids.tolist() == [[0, 3, 6, 6], [2, 5, 8, 7], [1, 5, 8, 6]]
    assert rows.weights.tolist() == [[1, 1, 1, 0], [1, -1.5, 1, 1], [1, 0, 1, 0]]


@pytest.mark.parametrize("window_bytes", [1, 20_000, 100_000])
def test_streaming_gives_every_row_once(tmp_path, window_bytes):
    dataset = write_dataset(tmp_path, weighted=True, group_rows=70)
    layout = Layout(dataset.schema, job_for(dataset, "lr").spec.train)
    whole = joined(SplitReader(dataset.path("train"), layout).windows())
    streamed = SplitReader(dataset.path("train"), layout, window_bytes)
    assert np.array_equal(joined(streamed.windows()), whole)
    shuffled = joined(streamed.windows(np.random.default_rng(0)))
    assert not np.array_equal(shuffled, whole)
    assert sorted(shuffled.tolist()) == sorted(whole.tolist())


def test_every_window_covers_a_sorted_file_evenly(tiny, tmp_path):
    pq.write_table(pq.read_table(tiny.path("train")).sort_by("label"), tmp_path / "sorted.parquet", row_group_size=25)
    reader = SplitReader(tmp_path / "sorted.parquet", Layout(tiny.schema, job_for(tiny, "lr").spec.train), 40_000)
    rates = [window.targets[:, 0].mean() for window in reader.windows(np.random.default_rng(0))]
    assert len(rates) > 4
    assert np.ptp(rates) <= 0.06


@pytest.mark.parametrize("count", [1, 2, 31, 32, 33, 34, 65, 100])
def test_batches_hold_each_row_once_and_none_is_left_alone(count):
    batches = shuffled_batches(count, 32, np.random.default_rng(count))
    assert sorted(np.concatenate(batches)) == list(range(count))
    assert all(min(2, count) <= len(batch) <= 33 for batch in batches)


def test_a_damaged_split_is_named(tiny, tmp_path):
    (tmp_path / "train.parquet").write_bytes(tiny.path("train").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"train\.parquet is missing or damaged"):
        SplitReader(tmp_path / "train.parquet", Layout(tiny.schema, job_for(tiny, "lr").spec.train))
