"""Gives a peer, in its own Python, the rows and settings of a ctrbench job."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ctrbench.runs.plan import Job
from ctrbench.specs.hardware import usable_cores
from ctrbench.specs.schema import SPLITS
from ctrbench.training.batches import SplitReader
from ctrbench.training.layout import Layout

PEERS = {"deepctr": "DeepCTR-Torch", "fuxi": "FuxiCTR", "rechub": "Torch-RecHub"}
OUR_OPENMP_SETTINGS = ("GOMP_SPINCOUNT", "KMP_BLOCKTIME")
TIMED_ROWS = 400_000  # more than a peer gets through in its trial


def ask_peers(
    python: Path, peers: Sequence[str], job: Job, models: Sequence[str], seeds: Sequence[int] = ()
) -> dict[str, dict[str, Any]]:
    """For each peer and model: milliseconds per step or, with seeds, the test AUC of a whole run for each."""
    layout = Layout(job.dataset.schema, job.spec.train)
    fields = [(f"f{i}", placed.size, placed.field.max_length) for i, placed in enumerate(layout.fields)]
    work = asdict(job.spec.train) | {"fields": fields, "threads": usable_cores(), "seeds": list(seeds)}
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "work.json").write_text(json.dumps(work))
        for split in SPLITS if seeds else SPLITS[:1]:
            (rows,) = SplitReader(job.dataset.path(split), layout, window_bytes=2**62).windows()
            rows = rows if seeds else rows[np.random.default_rng(0).permutation(len(rows))[:TIMED_ROWS]]
            columns = {"label": rows.targets[:, 0]}
            for (column, _, slots), placed in zip(fields, layout.fields, strict=True):
                ids = rows.ids[:, placed.slots].astype(np.int64) - placed.offset
                columns[column] = ids if slots > 1 else ids[:, 0]
            np.savez(folder / f"{split}.npz", **columns)
        return {peer: _run([python, "-m", "benchmarks.peers", peer, folder, *models]) for peer in peers}


def _run(command: list[Any]) -> dict[str, Any]:
    plain = {name: value for name, value in os.environ.items() if name not in OUR_OPENMP_SETTINGS}
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1], env=plain)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return json.loads(done.stdout)
