"""Trains one job in this process."""

from ctrbench.runs.folder import Failure, Run, RunStore
from ctrbench.runs.plan import Job
from ctrbench.specs.errors import InputError, RunError
from ctrbench.specs.progress import Update


def attempt(job: Job, store: RunStore, update: Update) -> Run | Failure:
    """A fault of this run alone is a `Failure`. Bad input and a failing disk would hit every run, and are raised."""
    from ctrbench.training.trainer import train

    with store.lock(job.spec):
        try:
            return store.find(job.spec) or store.save(train(job.dataset, job.spec, job.device, update), job.dataset)
        except (InputError, OSError):
            raise
        except RunError as error:
            return Failure(job.spec, str(error))
        except Exception as error:
            return Failure(job.spec, f"{type(error).__name__}: {error}")
