"""A run's spec, which decides its numbers, and the record of what came out."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from ctrbench.specs.settings import TrainConfig
from ctrbench.specs.stored import digest, read_json

RUN_FORMAT = 1
RECORD_FILE, WEIGHTS_FILE, LOGITS_FILE = "run.json", "weights.safetensors", "test-logits.npy"
# Raise this with any change to built-in code or defaults that changes a run's numbers; tests pin loss curves to it.
NUMERICS = 1

Precision = Literal["fp32", "bf16"]


@dataclass(frozen=True)
class RunSpec:
    """Everything that decides a run's numbers. Its hash names the run's folder."""

    data: str  # the prepared data's fingerprint
    model: str
    options: dict[str, Any]  # the model's options, where they differ from its defaults
    train: TrainConfig
    seed: int
    device: Literal["cpu", "cuda"]
    precision: Precision
    numerics: int = NUMERICS

    @property
    def name(self) -> str:
        return f"{self.model}-{digest(asdict(self))[:12]}"


@dataclass(frozen=True)
class Scores:
    auc: float
    logloss: float


@dataclass(frozen=True)
class Epoch:
    """One pass over the training rows. Training figures come from each batch's scores before its update."""

    lr: float
    train_seconds: float
    train_auc: float
    train_logloss: float
    valid_auc: float
    valid_logloss: float


@dataclass(frozen=True)
class RunRecord:
    """The content of a run's `run.json`."""

    spec: RunSpec
    dataset: str  # its name when the run was trained
    config: dict[str, Any]  # all of the model's options
    epochs: tuple[Epoch, ...]
    best_epoch: int  # counted from 1; the stored weights are this epoch's
    valid: Scores
    test: Scores
    parameters: int
    rows_per_second: float  # in training
    scoring_rows_per_second: float
    environment: dict[str, str]  # hardware, thread count and library versions
    finished: str  # ISO 8601, UTC
    logit_shift: float = 0.0  # added to the model's logits after training; `valid` and `test` include it

    @property
    def train_seconds(self) -> float:
        return sum(epoch.train_seconds for epoch in self.epochs)


def read_record(folder: Path) -> RunRecord:
    return read_json(folder / RECORD_FILE, RunRecord, RUN_FORMAT)
