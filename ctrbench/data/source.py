"""What describes a built-in data set, and the job that either it or a user's table becomes. No Polars at import."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ctrbench.data.encoding import Encoding
from ctrbench.data.files import Files
from ctrbench.specs.schema import Planted

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

SplitRule = Literal["random", "time", "group", "given"]


@dataclass(frozen=True)
class Download:
    file: str
    urls: tuple[str, ...]  # tried in turn
    checksum: str | None = None  # as "sha256:..." or "md5:..."
    size: int | None = None


@dataclass(frozen=True)
class Source:
    """A built-in data set."""

    name: str
    description: str
    encoding: Encoding
    read: "Callable[[Files], Iterator[Chunk]] | None" = None
    generate: "Callable[[int, int], Iterator[Chunk]] | None" = None  # from rows and seed, in place of `read`
    download: Download | None = None
    min_count: int = 1
    rows: int | None = None  # the size of the default sample, or how many to generate
    split: SplitRule = "random"
    notes: tuple[str, ...] = ()
    planted: Planted | None = None


@dataclass(frozen=True)
class Job:
    """All that the pipeline needs, with every option settled."""

    name: str
    source: str
    title: str  # where the rows come from, for messages
    chunks: "Iterator[Chunk]"
    share_read: Callable[[], float]
    encoding: Encoding
    split: SplitRule
    seed: int
    rows: int | None
    max_values: int | None
    min_count: int
    notes: tuple[str, ...] = ()
    planted: Planted | None = None
