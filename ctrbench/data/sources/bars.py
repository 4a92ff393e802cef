"""The splits of the BARS benchmark, kept row for row, so that results can stand beside its leaderboard."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ctrbench.data.encoding import Encoding, FieldRule, NumberRule, categories, numbers
from ctrbench.data.files import Files
from ctrbench.data.source import Download, Source
from ctrbench.data.sources import avazu, criteo
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import SPLITS

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

_MEMBERS = {f"{split}.csv": split for split in SPLITS}


def _source(name: str, about: str, label: str, fields: tuple[FieldRule, ...], min_count: int, md5s: str) -> Source:
    """`name` is as BARS spells it, and `md5s` are those of train.csv, valid.csv and test.csv."""
    encoding = Encoding(fields, label)

    def read(files: Files) -> Iterator["Chunk"]:
        from ctrbench.data.table import read_columns

        absent = dict(_MEMBERS)
        for member in files.members():
            if split := absent.pop(member.name, None):
                yield from (replace(chunk, split=split) for chunk in read_columns(member, encoding))
        if absent:
            raise InputError(f"{files.path} lacks {', '.join(absent)}. Pass {name}.zip, or its unpacked folder.")

    url = f"https://huggingface.co/datasets/reczoo/{name}/resolve/main/{name}.zip"
    return Source(
        name.lower().replace("_", "-"),
        f"BARS split: {about}.",
        encoding,
        read,
        download=Download(f"{name}.zip", (url,), members=dict(zip(_MEMBERS, md5s.split(), strict=True))),
        min_count=min_count,
        split="given",
        notes=(f"The rows of BARS's {name}.",),
    )


SOURCES = (
    _source(
        "Criteo_x1",
        "all of Criteo, with its numbers already scaled",
        "label",
        (*numbers(*criteo.COUNTS, rule=NumberRule(already_scaled=True)), *categories(*criteo.HASHES)),
        1,
        "30b89c1c7213013b92df52ec44f52dc5 f73c71fb3c4f66b6ebdfa032646bea72 2c48b26e84c04a69b948082edae46f8c",
    ),
    _source(
        "Criteo_x4",
        "all of Criteo, raw",
        "Label",
        criteo.FIELDS,
        10,
        "4a53bb7cbc0e4ee25f9d6a73ed824b1a fba5428b22895016e790e2dec623cb56 cfc37da0d75c4d2d8778e76997df2976",
    ),
    _source(
        "Avazu_x1",
        "all of Avazu, as 22 fields of ids",
        "label",
        categories(*(f"feat_{number}" for number in range(1, 23))),
        1,
        "f1114a07aea9e996842c71648e0f6395 d9568f246357d156c4b8030fadb8b623 9e2fe9c48705c9315ae7a0953eb57acf",
    ),
    _source(
        "Avazu_x4",
        "all of Avazu, raw",
        "click",
        avazu.FIELDS,
        2,
        "de3a27264cdabf66adf09df82328ccaa 33232931d84d6452d3f956e936cab2c9 3ebb774a9ca74d05919b84a3d402986d",
    ),
    _source(
        "Frappe_x1",
        "app usage in context",
        "label",
        categories("user", "item", "daytime", "weekday", "isweekend", "homework", "cost", "weather", "country", "city"),
        1,
        "ba7306e6c4fc19dd2cd84f2f0596d158 88d51bf2173505436d3a8f78f2a59da8 3470f6d32713dc5f7715f198ca7c612a",
    ),
    _source(
        "MovielensLatest_x1",
        "MovieLens tags",
        "label",
        categories("user_id", "item_id", "tag_id"),
        1,
        "efc8bceeaa0e895d566470fc99f3f271 e1930223a5026e910ed5a48687de8af1 54e8c6baff2e059fe067fb9b69e692d0",
    ),
)
