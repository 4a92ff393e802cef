"""Which click-through-rate model is better on your data, and is the difference real?"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctrbench.api import *  # noqa: F403

# OpenMP reads these when torch loads. By default an idle thread spins for milliseconds, which on a busy machine takes
# the core from the thread that it waits for, and makes training ten times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
os.environ.setdefault("KMP_BLOCKTIME", "1")


def __getattr__(name: str) -> Any:
    """Hand out the API on first use, so that importing one part of the package does not import the rest."""
    api = import_module("ctrbench.api")
    if name == "__all__" or name in api.__all__:
        return getattr(api, name)
    raise AttributeError(f"module 'ctrbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
