"""The Criteo Display Advertising Challenge: a label, 13 counts and 26 hashed categories."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ctrbench.data.encoding import Encoding, Layout, NumberRule, categories, numbers
from ctrbench.data.files import Files
from ctrbench.data.source import Download, Source

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

COUNTS = tuple(f"I{number}" for number in range(1, 14))
HASHES = tuple(f"C{number}" for number in range(1, 27))
FIELDS = (*numbers(*COUNTS, rule=NumberRule("log-square")), *categories(*HASHES))
_LAYOUT = Layout(("label", *COUNTS, *HASHES), "\t", numbers=COUNTS)


def _read(files: Files) -> Iterator["Chunk"]:
    from ctrbench.data.lines import read_layout

    for member in files.find("train.txt", "dac_sample.txt"):
        yield from read_layout(member, _LAYOUT)


_CRITEO = Source(
    "criteo",
    "Criteo display ads: a sample with 2M training rows, or all 45.8M with --rows all (4.6 GB download).",
    Encoding(FIELDS, "label", layout=_LAYOUT),
    _read,
    download=Download(
        "criteo-research-kaggle-display-advertising-challenge-dataset.tar.gz",
        (
            "https://go.criteo.net/criteo-research-kaggle-display-advertising-challenge-dataset.tar.gz",
            "https://ndownloader.figshare.com/files/10082655",
        ),
        "md5:df9b1b3766d9ff91d5ca3eb3d23bed27",
    ),
    min_count=10,
    rows=2_500_000,
)
_SAMPLE = replace(
    _CRITEO,
    name="criteo-sample",
    description="Criteo's own sample of 100,000 rows (9 MB download).",
    download=Download(
        "dac_sample.tar.gz",
        ("https://github.com/recommenders-team/datasets/raw/main/Criteo/dac_sample.tar.gz",),
        size=8_787_154,
    ),
)
SOURCES = (_CRITEO, _SAMPLE)
