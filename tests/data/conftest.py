import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ctrbench.data.options import PrepareOptions
from ctrbench.data.prepare import Prepared, prepare
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import SPLITS


class Heard(Progress):
    def __init__(self):
        self.messages = []

    def message(self, text):
        self.messages.append(text)


@dataclass
class Result:
    """A prepared data set, read back with Polars alone."""

    prepared: Prepared
    messages: list[str]

    @property
    def schema(self):
        return self.prepared.dataset.schema

    @property
    def kinds(self):
        return {column.name: column.kind for column in self.prepared.columns}

    def split(self, name):
        return pl.read_parquet(self.prepared.dataset.path(name))

    def all_rows(self):
        return pl.concat(self.split(name).with_columns(split=pl.lit(name)) for name in SPLITS)

    def content(self):
        """The encoded rows and the values that their ids stand for."""
        vocabulary = pl.read_parquet(self.prepared.dataset.folder / "vocabulary.parquet")
        return self.all_rows().to_dict(as_series=False), vocabulary.rows()

    def vocabulary(self, field):
        rows = pl.read_parquet(self.prepared.dataset.folder / "vocabulary.parquet").filter(field=field)
        return dict(zip(rows["value"], rows["id"], strict=True))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def run(root):
    """Prepare something with these options."""

    def run(what, **options):
        heard = Heard()
        return Result(prepare(what, root, PrepareOptions(**options), heard), heard.messages)

    return run


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def log():
    """A generated click log with a column of each kind."""
    rng, rows = np.random.default_rng(0), 400
    return pl.DataFrame(
        {
            "timestamp": [datetime(2024, 3, 1) + timedelta(minutes=97 * row) for row in range(rows)],
            "user_id": [f"{user:04d}" for user in rng.integers(0, 30, rows)],
            "country": rng.choice(["US", "DE", "España", "NA"], rows),
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(6, 1.2, rows).round(2)),
            "tags": ["|".join(rng.permutation(list("abcde"))[: rng.integers(0, 4)]) or None for _ in range(rows)],
            "clicked": (rng.random(rows) < 0.4).astype(int),
        }
    ).fill_nan(None)


@pytest.fixture
def criteo_lines():
    """Generated lines in Criteo's layout."""

    def lines(rows, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.integers(0, 2, (rows, 1)).astype(str)
        counts = (rng.lognormal(1, 2, (rows, 13)).astype(int) - 3).astype(str)
        hashes = np.char.mod("%08x", rng.zipf(1.5, (rows, 26)) % 1000 * 2654435761 % 2**32)
        cells = np.where(rng.random((rows, 39)) < 0.1, "", np.hstack([counts, hashes]))
        return ["\t".join(row) + "\n" for row in np.hstack([labels, cells])]

    return lines


@pytest.fixture
def real():
    if not os.environ.get("CTRBENCH_REAL_DATA"):
        pytest.skip("CTRBENCH_REAL_DATA is not set")
    return Path(os.environ["CTRBENCH_REAL_DATA"])
