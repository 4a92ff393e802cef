import os
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from ctrbench import api
from ctrbench.data import lines
from ctrbench.data.options import PrepareOptions
from ctrbench.data.splitting import TEST, at_random
from ctrbench.serving.predict import predict
from ctrbench.specs.errors import InputError
from ctrbench.specs.progress import SILENT, Progress
from ctrbench.specs.settings import Settings


class Heard(Progress):
    def __init__(self):
        self.messages = []

    def message(self, text):
        self.messages.append(text)


def make_log(rows=1000):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "event": [f"{row:05d}" for row in range(rows)],
            "timestamp": [datetime(2024, 3, 1) + timedelta(minutes=47 * row) for row in range(rows)],
            "user_id": rng.zipf(1.4, rows) % 500,
            "device": rng.choice(list("abc"), rows),
            "new": rng.random(rows) < 0.5,
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 50, rows).round(2)),
            "tags": ["|".join(rng.permutation(list("vwxyz"))[: rng.integers(0, 3)]) or None for _ in range(rows)],
            "w": rng.integers(1, 5, rows),
            "clicked": rng.integers(0, 2, rows),
        }
    ).fill_nan(None)


LOG = make_log()
TEST_ROWS = LOG[900:]  # the split is by time


def train(folder, what, options, **settings):
    """A run whose prepared data is gone."""
    workspace = api.Workspace(folder / "data", folder / "results")
    prepared = api.prepare(what, options, workspace=workspace)
    run = api.train("fm", prepared, settings=Settings(epochs=1, embed=4, lr=0.05, **settings), workspace=workspace).run
    shutil.rmtree(folder / "data")
    return run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("predict"), LOG, PrepareOptions(weight="w"))


def scores(run, rows, progress=SILENT):
    return predict(run, rows, None, None, progress).frame["score"].to_numpy()


def test_raw_test_rows_give_the_stored_predictions_and_metrics(run):
    predicted = predict(run, TEST_ROWS, None, "user_id", SILENT)
    own, labels, weights = predicted.frame["score"], TEST_ROWS["clicked"], TEST_ROWS["w"].to_numpy()
    assert own.to_numpy() == pytest.approx(expit(run.logits()), abs=1e-6)
    assert predicted.frame["user_id"].equals(TEST_ROWS["user_id"], check_dtypes=True)
    assert predicted.metrics.auc == pytest.approx(roc_auc_score(labels, own, sample_weight=weights))
    assert predicted.metrics.logloss == pytest.approx(log_loss(labels, own, sample_weight=weights), abs=1e-6)
    assert (predicted.rows, predicted.metrics.auc) == (100, pytest.approx(run.record.test.auc))


def test_a_runs_own_min_count_buckets_and_dropped_fields_apply(tmp_path):
    run = train(tmp_path, LOG, PrepareOptions(weight="w"), min_count=1, numbers="bucket", drop=("device",))
    assert scores(run, TEST_ROWS.drop("device")) == pytest.approx(expit(run.logits()), abs=1e-6)


SAVED = {
    "reordered, unlabelled": lambda rows: rows.select(rows.columns[::-1]).drop("clicked", "w").write_csv(),
    "European": lambda rows: rows.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"),
    "titled": lambda rows: "New rows\n\n" + rows.rename({"user_id": "User ID"}).write_csv() + ",,,,,,,,\n",
    "respelt": lambda rows: rows.cast({"user_id": pl.Float64}).write_csv().replace("true", "TRUE"),
    "unix": lambda rows: rows.with_columns(pl.col("timestamp").dt.epoch("s")).write_csv(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_files_as_people_save_them(run, tmp_path, monkeypatch, saved):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 2000)
    (tmp_path / "rows.csv").write_text(SAVED[saved](TEST_ROWS))
    predict(run, tmp_path / "rows.csv", tmp_path / "out.csv", "event", SILENT)
    written = pl.read_csv(tmp_path / "out.csv", schema={"event": pl.String, "score": pl.Float64})
    assert written["event"].equals(TEST_ROWS["event"])
    assert written["score"].to_numpy() == pytest.approx(expit(run.logits()), abs=1e-6)


def test_unseen_values_in_a_new_process_move_no_other_score(run, tmp_path):
    def rows(*devices):
        return pl.concat(TEST_ROWS[:1].with_columns(device=pl.lit(device)) for device in devices)

    rows("a", "c", "d", "e").write_csv(tmp_path / "rows.csv")
    code = (
        "import sys; from pathlib import Path; from ctrbench.runs.folder import Run;"
        "from ctrbench.serving.predict import predict; from ctrbench.specs.progress import SILENT;"
        "run, rows, out = map(Path, sys.argv[1:]); predict(Run.open(run), rows, out, None, SILENT)"
    )
    subprocess.run([sys.executable, "-c", code, run.folder, tmp_path / "rows.csv", tmp_path / "s.parquet"], check=True)
    a, c, d, e = pl.read_parquet(tmp_path / "s.parquet")["score"]
    known = scores(run, rows("a", "b", "c"))
    assert (a, c) == pytest.approx(known[::2], abs=1e-7)
    assert d == e
    assert np.abs(known - d).min() > 1e-6


def test_extreme_rows_get_finite_scores(run):
    rows = TEST_ROWS[:3].with_columns(price=pl.Series([1e300, -1e300, None]), tags=pl.lit("v|w|x|y|z|new"))
    assert np.isfinite(scores(run, rows)).all()


def test_metrics_need_labels_of_both_classes(run):
    assert predict(run, TEST_ROWS.drop("clicked"), None, None, SILENT).metrics is None
    assert predict(run, TEST_ROWS.with_columns(clicked=None), None, None, SILENT).metrics is None
    assert predict(run, TEST_ROWS.with_columns(clicked=1), None, None, SILENT).metrics is None
    half = TEST_ROWS.with_columns(clicked=pl.when(pl.int_range(100) < 50).then("clicked"))
    expected = predict(run, TEST_ROWS[:50], None, None, SILENT).metrics.auc
    assert predict(run, half, None, None, SILENT).metrics.auc == pytest.approx(expected)


def test_values_written_differently_are_pointed_out(run):
    heard = Heard()
    devices = pl.col("device").replace("a", "A")
    scores(run, TEST_ROWS.with_columns(pl.format("u{}", "user_id").alias("user_id"), devices), heard)
    assert "'user_id' has no value that training saw" in heard.messages[0]
    assert "'device' has both 'a' and 'A'" in heard.messages[1]


def test_ids_stay_text_in_a_spreadsheet(run, tmp_path):
    rows = TEST_ROWS[:4].with_columns(event=pl.Series(["=1+1", "-5", "@x", None]))
    heard = Heard()
    predict(run, rows, tmp_path / "out.csv", "event", heard)
    assert heard.messages[0].startswith("2 ids in")
    assert ".parquet keeps ids" in heard.messages[0]
    assert pl.read_csv(tmp_path / "out.csv")["event"].to_list() == ["'=1+1", "-5", "'@x", None]


def test_lists_are_refused_as_times_and_as_ids_in_text(run, tmp_path):
    with pytest.raises(InputError, match=r"row 1: 'timestamp' is '\[1, 2\]'"):
        scores(run, TEST_ROWS.with_columns(timestamp=[1, 2]))
    with pytest.raises(InputError, match="--id event: a List"):
        predict(run, TEST_ROWS.with_columns(event=[1]), tmp_path / "out.csv", "event", SILENT)
    assert not list(tmp_path.iterdir())


def test_unix_times_in_another_unit_are_refused(tmp_path):
    log = LOG.with_columns(pl.col("timestamp").dt.epoch("ms"))
    run, rows = train(tmp_path, log, PrepareOptions()), log[900:]
    assert scores(run, rows) == pytest.approx(expit(run.logits()), abs=1e-6)
    seconds = rows.with_columns(pl.col("timestamp") // 1000)
    with pytest.raises(InputError, match=r"row 1: .*looks like unix-s, and the run was trained on unix-ms"):
        scores(run, seconds)
    with pytest.raises(InputError, match=r"row 101: .*in another unit"):
        scores(run, pl.concat([rows, seconds]))


def test_refusals_lose_nothing(run, tmp_path):
    source, out = tmp_path / "rows.csv", tmp_path / "out.csv"
    out.write_text("earlier scores")
    for text, target, id_column, message in [
        (TEST_ROWS.write_csv(), source, None, "is one of the files to score"),
        (TEST_ROWS.write_csv(), tmp_path, None, "ends in .csv"),
        (TEST_ROWS.write_csv(), out, "evnt", "Did you mean 'event'"),
        (TEST_ROWS.drop("device").write_csv(), out, None, "lacks a column. Unknown column 'device'"),
        (TEST_ROWS.write_csv() + "x,2024-04-01,1,a,true,cheap,v,1,0\n", out, None, "line 102: 'price' is 'cheap'"),
        (TEST_ROWS.clear().write_csv(), out, None, "holds no rows"),
    ]:
        source.write_text(text)
        with pytest.raises(InputError, match=message):
            predict(run, source, target, id_column, SILENT)
        assert (source.read_text(), out.read_text()) == (text, "earlier scores")
    assert sorted(tmp_path.iterdir()) == [out, source]


@pytest.mark.parametrize("form", ["criteo", "libfm"])
def test_files_without_a_header_with_and_without_labels(tmp_path, form):
    rng = np.random.default_rng(0)
    if form == "criteo":
        rows = ["\t".join(map(str, [rng.integers(2), *rng.integers(-1, 9, 39)])).replace("8", "") for _ in range(300)]
    else:
        rows = [f"{rng.choice([-1, 1])}\t{rng.integers(9)}:1 {rng.integers(9, 14)}:1 20:{n / 7}" for n in range(300)]
    path = tmp_path / "rows.txt"
    path.write_text("\n".join(rows))
    run = train(tmp_path, *(("criteo", PrepareOptions(source=path)) if form == "criteo" else (path, PrepareOptions())))
    tested = [row for row, split in zip(rows, at_random(300, 0), strict=True) if split == TEST]
    for text in (tested, [row.split("\t", 1)[1] for row in tested]):
        path.write_text("\n".join(text))
        assert scores(run, path) == pytest.approx(expit(run.logits()), abs=1e-6)


@pytest.mark.skipif(not os.environ.get("CTRBENCH_REAL_DATA"), reason="CTRBENCH_REAL_DATA is not set")
@pytest.mark.parametrize("file", ["avazu-33k.csv.gz", "frappe-libfm.zip"])
def test_real_files_through_the_generic_path(tmp_path, file):
    path = Path(os.environ["CTRBENCH_REAL_DATA"], file)
    run = train(tmp_path, path, PrepareOptions())
    every, stored = scores(run, path), expit(run.logits())
    if file.startswith("avazu"):
        hours = pl.read_csv(path, columns=["hour"])["hour"].to_numpy()
        tested = hours >= np.sort(hours)[-stored.size]
    else:
        tested = at_random(every.size, 0) == TEST
    assert every[tested] == pytest.approx(stored, abs=1e-6)
