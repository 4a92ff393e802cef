"""Executors: given jobs, they return runs, training only those that are not stored."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from ctrbench.runs.attempt import attempt
from ctrbench.runs.folder import Failure, Run, RunStore
from ctrbench.runs.plan import Job
from ctrbench.runs.worker import Worker
from ctrbench.specs.errors import InputError
from ctrbench.specs.hardware import usable_cores
from ctrbench.specs.progress import SILENT, Progress, Update

Outcome = Run | Failure


class Executor(Protocol):
    progress: Progress

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        """One outcome per job, in their order. A run that fails does not stop the others."""


class LocalExecutor:
    """Trains in this process or, with several workers, in processes that divide the cores among them."""

    def __init__(self, store: RunStore, workers: int | None = None, progress: Progress = SILENT) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"--jobs must be 1 or more, not {workers}.")
        self.store, self.progress, self._workers = store, progress, min(workers or 1, usable_cores())

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        distinct = {job.spec.name: job for job in jobs}
        outcomes: dict[str, Outcome] = {
            name: run for name, job in distinct.items() if (run := self.store.find(job.spec))
        }
        # Seed by seed, so that the first runs are a fair sample of the time left.
        pending = sorted((job for name, job in distinct.items() if name not in outcomes), key=lambda job: job.spec.seed)
        if outcomes and len(distinct) > 1:
            self.progress.message(f"Reusing {len(outcomes)} of {len(distinct)} runs.")
        if len(pending) == 1:
            outcomes[pending[0].spec.name] = next(self._train(pending))[1]
        elif pending:
            with self.progress.task(f"{len(pending)} runs", len(pending)) as update:
                for done, (job, outcome) in enumerate(self._train(pending), 1):
                    outcomes[job.spec.name] = outcome
                    if isinstance(outcome, Failure):
                        self.progress.message(f"{_title(job)} failed: {outcome.cause}")
                    update(done, f"{done} done")
        return [outcomes[job.spec.name] for job in jobs]

    def _train(self, jobs: list[Job]) -> Iterator[tuple[Job, Outcome]]:
        count = min(self._workers, len(jobs))
        if count == 1:
            for job in jobs:
                yield self._watched(job, partial(attempt, job, self.store))
            return
        workers = [Worker(self.store, usable_cores() // count) for _ in range(count)]
        idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def on_a_worker(job: Job) -> tuple[Job, Outcome]:
            worker = idle.get()
            try:
                return self._watched(job, partial(worker.attempt, job))
            finally:
                idle.put(worker)

        threads = ThreadPoolExecutor(count)
        try:
            for future in as_completed([threads.submit(on_a_worker, job) for job in jobs]):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.kill()
            threads.shutdown()
            for worker in workers:
                worker.stop()

    def _watched(self, job: Job, train: Callable[[Update], Outcome]) -> tuple[Job, Outcome]:
        with self.progress.task(_title(job), job.spec.train.epochs) as update:
            update(0, "starting")
            return job, train(update)


def _title(job: Job) -> str:
    return f"{job.spec.model}, seed {job.spec.seed}"
