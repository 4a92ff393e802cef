"""What describes a built-in data set, and the job that either it or a user's table becomes. No Polars at import."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ctrbench.data.encoding import Encoding
from ctrbench.data.files import Files
from ctrbench.data.options import PrepareOptions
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
    members: dict[str, str] = field(default_factory=dict)  # the MD5 of files inside, by base name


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

    source: str  # the built-in data set, or "table"
    title: str  # where the rows come from, for messages
    chunks: "Iterator[Chunk]"
    encoding: Encoding
    split: SplitRule
    options: PrepareOptions
    rows: int | None  # the size of the sample
    min_count: int
    share_read: Callable[[], float] = lambda: 1.0
    notes: tuple[str, ...] = ()
    planted: Planted | None = None
    screened: frozenset[str] = frozenset()  # fields to leave out if they prove useless or give the label away
    ignored: dict[str, str] = field(default_factory=dict)  # columns that are not read, with the reason
    remarks: dict[str, str] = field(default_factory=dict)  # on how a column's kind was chosen
