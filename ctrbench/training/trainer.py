"""Turns a run's spec into its results."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import torch

from ctrbench.specs.progress import Update
from ctrbench.specs.run import RunRecord, RunSpec, Scores
from ctrbench.specs.schema import Dataset
from ctrbench.training.batches import WINDOW_BYTES, SplitReader
from ctrbench.training.cpu_engine import CPUEngine
from ctrbench.training.dense_engine import DenseEngine
from ctrbench.training.engine import Engine
from ctrbench.training.intercept import needed_shift
from ctrbench.training.layout import Layout
from ctrbench.training.loop import evaluate, fit
from ctrbench.training.network import Network
from ctrbench.training.runtime import environment, tuned_process


@dataclass(frozen=True)
class Trained:
    record: RunRecord
    weights: dict[str, np.ndarray]
    test_logits: np.ndarray


def train(dataset: Dataset, spec: RunSpec, device: str, update: Update) -> Trained:
    """`update` gets the number of epochs done."""
    place = torch.device(device)
    with tuned_process(), torch.cuda.device(place if place.type == "cuda" else -1), torch.random.fork_rng(devices=[]):
        layout = Layout(dataset.schema, spec.train)
        engine = new_engine(spec, layout, place)
        training = SplitReader(dataset.path("train"), layout, _window_bytes(place))
        valid, test = (SplitReader(dataset.path(split), layout, WINDOW_BYTES // 4) for split in ("valid", "test"))
        result = fit(engine, training, valid, update)
        engine.network.shift = needed_shift(engine, training)
        best = result.epochs[result.best_epoch - 1]
        on_valid = evaluate(engine, valid)[1] if engine.network.shift else Scores(best.valid_auc, best.valid_logloss)
        start = time.perf_counter()
        logits, scores = evaluate(engine, test)
        scoring_seconds = time.perf_counter() - start
        record = RunRecord(
            spec=spec,
            dataset=dataset.schema.name,
            config=engine.network.config.model_dump(mode="json"),
            epochs=result.epochs,
            best_epoch=result.best_epoch,
            valid=on_valid,
            test=scores,
            parameters=sum(parameter.numel() for parameter in engine.network.parameters()),
            rows_per_second=len(training) * len(result.epochs) / sum(epoch.train_seconds for epoch in result.epochs),
            scoring_rows_per_second=len(test) / scoring_seconds,
            environment=environment(place),
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            logit_shift=engine.network.shift,
        )
    weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in engine.network.state_dict().items()}
    return Trained(record, weights, logits)


def new_engine(spec: RunSpec, layout: Layout, device: torch.device) -> Engine:
    """A network as the spec's seed starts it, ready to train on the device."""
    torch.manual_seed(spec.seed)
    network = Network(spec, layout)
    network.initialise(spec.train.init_std)
    return CPUEngine(network, spec, trains=True) if device.type == "cpu" else DenseEngine(network, spec, device)


def _window_bytes(device: torch.device) -> int:
    """A GPU keeps as many rows as take a quarter of its memory."""
    if device.type == "cpu":
        return WINDOW_BYTES
    return max(WINDOW_BYTES, torch.cuda.get_device_properties(device).total_memory // 4)
