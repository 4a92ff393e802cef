"""Finished runs on disk. A run's folder appears whole or not at all, and needs nothing outside it to predict."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from ctrbench.specs.errors import InputError, check_name
from ctrbench.specs.run import LOGITS_FILE, RECORD_FILE, RUN_FORMAT, WEIGHTS_FILE, RunRecord, RunSpec, read_record
from ctrbench.specs.schema import SPLITS, Dataset
from ctrbench.specs.stored import replacing, write_json

if TYPE_CHECKING:
    from ctrbench.training.trainer import Trained


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @classmethod
    def open(cls, folder: Path) -> "Run":
        return cls(folder, read_record(folder))

    @property
    def name(self) -> str:
        return self.folder.name

    def logits(self) -> np.ndarray:
        """The test split's logits, in its row order."""
        path = self.folder / LOGITS_FILE
        try:
            return np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path} is missing or damaged ({error}). Delete the run to train it again.") from error


@dataclass(frozen=True)
class Failure:
    """A run that did not finish. It is not stored, so the next study tries it again."""

    spec: RunSpec
    cause: str


class RunStore:
    """The folder `runs` of a results folder."""

    def __init__(self, results: Path) -> None:
        self.results, self.folder = results, results / "runs"

    def find(self, spec: RunSpec) -> Run | None:
        folder = self.folder / spec.name
        return Run.open(folder) if folder.exists() else None

    def open(self, name_or_path: str | Path) -> Run:
        if (Path(name_or_path) / RECORD_FILE).exists():
            return Run.open(Path(name_or_path))
        return Run.open(self.folder / check_name("run", str(name_or_path), self._names()))

    def all(self) -> list[Run]:
        """Oldest first."""
        return sorted((Run.open(self.folder / name) for name in self._names()), key=lambda run: run.record.finished)

    def lock(self, spec: RunSpec) -> FileLock:
        """Held while a run trains, so that two commands never train it twice."""
        return FileLock(self.folder / ".locks" / spec.name)

    def save(self, trained: "Trained", dataset: Dataset) -> Run:
        from safetensors.numpy import save_file

        spec = trained.record.spec
        with replacing(self.folder / spec.name) as draft:
            draft.mkdir()
            for path in set(dataset.folder.glob("[!.]*")) - {dataset.path(split) for split in SPLITS}:
                if path.is_file():
                    _link_or_copy(path, draft / path.name)
            dataset.check_unchanged()
            save_file(trained.weights, draft / WEIGHTS_FILE)
            np.save(draft / LOGITS_FILE, trained.test_logits)
            write_json(draft / RECORD_FILE, trained.record, RUN_FORMAT)
        return Run.open(self.folder / spec.name)

    def _names(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"[!.]*/{RECORD_FILE}"))


def _link_or_copy(source: Path, target: Path) -> None:
    """Vocabularies can be large, and prepared files never change in place, so runs share them where they can."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
