"""One module per paper: its experiments, its claims and its published numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ctrbench.runs.executor import Executor
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import Settings
from ctrbench.studies.claims import Claim
from ctrbench.studies.findings import Findings


@dataclass(frozen=True)
class Paper:
    title: str
    # Runs the experiments whose data is prepared, and returns them by the names that the claims use.
    run: Callable[[Mapping[str, Dataset], Settings, int, Executor], dict[str, Findings]]
    claims: tuple[Claim, ...]
    data: Mapping[str, tuple[int, str]]  # by data set: about how many rows the paper trained on, and how we know
    differences: tuple[str, ...]  # from the paper, whatever the data and options


def without_options_of(models: Sequence[str], settings: Settings) -> Settings:
    """The settings for an experiment that leaves these models out."""
    prefixes = tuple(f"{model}." for model in models)
    return replace(settings, set=tuple(option for option in settings.set if not option.startswith(prefixes)))
