"""The Avazu mobile ads of Kaggle's 2014 contest."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctrbench.data.encoding import Encoding, categories, time_parts
from ctrbench.data.files import Files
from ctrbench.data.source import Source

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

_HOUR = "%y%m%d%H"
FIELDS = (
    *time_parts("hour", _HOUR, "hour", "weekday", "weekend"),
    *categories("C1", "banner_pos", "site_id", "site_domain", "site_category", "app_id", "app_domain", "app_category"),
    *categories("device_id", "device_ip", "device_model", "device_type", "device_conn_type"),
    *categories(*(f"C{number}" for number in range(14, 22))),
)
_ENCODING = Encoding(FIELDS, "click", "hour", _HOUR)


def _read(files: Files) -> Iterator["Chunk"]:
    from ctrbench.data.table import read_columns

    for member in files.find("train", "train.csv"):
        yield from read_columns(member, _ENCODING)


SOURCES = (
    Source(
        "avazu",
        "Avazu mobile ads, split by time. Kaggle asks for a login, so pass its train.gz as --source.",
        _ENCODING,
        _read,
        min_count=2,
        split="time",
    ),
)
