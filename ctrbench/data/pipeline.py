"""The one way from chunks to a stored data set: take in, split, fit on the training rows, encode, write.

Rows pass through scratch files, so memory holds the vocabularies, a few chunks and a few bytes per row.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from ctrbench.data import splitting
from ctrbench.data.columns import COLUMNS
from ctrbench.data.encoding import ENCODING_FILE, Encoding
from ctrbench.data.roles import Roles
from ctrbench.data.source import Job
from ctrbench.data.threads import ahead
from ctrbench.data.vocabulary import VocabularyWriter
from ctrbench.data.writer import Encoded, SplitWriter
from ctrbench.specs.errors import InputError
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import DATA_FORMAT, SCHEMA_FILE, SPLITS, VOCABULARY_FILE, Schema
from ctrbench.specs.stored import digest, write_json

MAX_THREADS = 8


@dataclass(frozen=True)
class Built:
    schema: Schema
    encoding: Encoding
    missing: dict[str, int]  # training rows without a value, by field


def build(job: Job, folder: Path, scratch: Path, progress: Progress) -> Built:
    """Write the data set that `job` describes into `folder`."""
    with ThreadPoolExecutor(min(MAX_THREADS, pl.thread_pool_size())) as pool:
        pipeline = _Pipeline(job, scratch, pool, progress)
        pipeline.take_in()
        pipeline.split()
        built = pipeline.store(folder)
    write_json(folder / ENCODING_FILE, built.encoding, DATA_FORMAT)
    write_json(folder / SCHEMA_FILE, built.schema, DATA_FORMAT)
    return built


class _Pipeline:
    def __init__(self, job: Job, scratch: Path, pool: ThreadPoolExecutor, progress: Progress) -> None:
        self.job, self.pool, self.progress = job, pool, progress
        self.roles = Roles(job.encoding, scratch)
        self.columns = [
            COLUMNS[rule.kind](rule, job.encoding.decimal, scratch / str(number))
            for number, rule in enumerate(job.encoding.fields)
        ]
        self.sample = splitting.Sample(job.rows, job.seed) if job.rows else None
        self.given: list[np.ndarray] = []  # for each chunk, the split that its rows came with
        self.notes = list(job.notes)

    def take_in(self) -> None:
        with self.progress.task("Reading rows", 1) as update:
            rows = 0
            for chunk in ahead(self.job.chunks):
                rows += chunk.frame.height
                if self.sample:
                    chunk = chunk.filter(self.sample.offer(chunk.frame.height))
                if chunk.frame.height:
                    for done in [self.pool.submit(taker.add, chunk) for taker in (self.roles, *self.columns)]:
                        done.result()
                    self.given.append(np.full(chunk.frame.height, SPLITS.index(chunk.split or "train"), np.int8))
                update(self.job.share_read(), f"{rows:,} rows")
        if not self.given:
            raise InputError(f"{self.job.title} holds no rows.")

    def split(self) -> None:
        self.bounds = np.cumsum([given.size for given in self.given])[:-1]
        self.splits = np.concatenate(self.given)
        self.given.clear()
        kept = self.sample.chosen() if self.sample else np.ones(self.splits.size, bool)
        rows = np.count_nonzero(kept)
        if self.sample and rows < self.sample.seen:
            self.notes.append(f"A uniform sample of {rows:,} of {self.sample.seen:,} rows, seed {self.job.seed}.")
            self.progress.message(f"{self.notes[-1]} --rows all keeps everything.")
        self.groups = self.roles.number_groups(kept) if self.job.encoding.group else None
        if self.job.split == "random":
            self.splits[kept] = splitting.at_random(rows, self.job.seed)
            self.notes.append(f"Split 80/10/10 at random, seed {self.job.seed}.")
        self.splits[~kept] = splitting.DROPPED
        labels = self.roles.whole("label")
        self.rows = {split: int(np.count_nonzero(self.splits == code)) for code, split in enumerate(SPLITS)}
        self.positives = {split: int(labels[self.splits == code].sum()) for code, split in enumerate(SPLITS)}

    def store(self, folder: Path) -> Built:
        train = np.split(self.splits == splitting.TRAIN, self.bounds)
        kept = np.split(self.splits != splitting.DROPPED, self.bounds)
        fields, rules, missing, encodings = [], [], {}, []
        with (
            self.progress.task("Counting values", len(self.columns)) as update,
            closing(VocabularyWriter(folder / VOCABULARY_FILE)) as vocabulary,
        ):
            for fitted in self.pool.map(lambda column: column.fit(train, kept, self.job.max_values), self.columns):
                rule = fitted.rule
                words = vocabulary.write(rule.name, fitted.vocabulary)
                encodings.append([rule.name, rule.kind, rule.separator, rule.number and asdict(rule.number), words])
                fields.append(fitted.field)
                rules.append(rule)
                missing[rule.name] = fitted.missing
                update(len(fields))
        content = self._write_splits(folder)
        schema = Schema(
            name=self.job.name,
            source=self.job.source,
            fingerprint=digest([content, encodings, self.job.min_count]),
            fields=tuple(fields),
            rows=self.rows,
            positives=self.positives,
            min_count=self.job.min_count,
            extras=self.roles.extras,
            notes=tuple(self.notes),
            planted=self.job.planted,
        )
        return Built(schema, replace(self.job.encoding, fields=tuple(rules)), missing)

    def _encoded(self) -> Iterator[list[Encoded]]:
        """For each chunk, its rows of each split."""
        for chunk, splits in enumerate(np.split(self.splits, self.bounds)):
            columns = self.roles.encode(chunk)
            if self.groups is not None:
                start = self.bounds[chunk - 1] if chunk else 0
                columns["group"] = self.groups[start : start + splits.size]
            for column in self.columns:
                columns |= column.encode(chunk)
            masks = [splits == code for code in range(len(SPLITS))]
            yield [{name: column[mask] for name, column in columns.items()} for mask in masks]

    def _write_splits(self, folder: Path) -> list[dict[str, str]]:
        with ExitStack() as stack:
            update = stack.enter_context(self.progress.task("Writing splits", self.bounds.size + 1))
            writers = [stack.enter_context(closing(SplitWriter(folder / f"{split}.parquet"))) for split in SPLITS]
            for done, parts in enumerate(ahead(self._encoded()), 1):
                for writer, part in zip(writers, parts, strict=True):
                    writer.write(part)
                update(done)
            return [writer.finish() for writer in writers]
