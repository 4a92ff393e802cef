"""Generated clicks with planted effects, so that the best possible AUC and the useful fields are known."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctrbench.data.encoding import Encoding, FieldRule, NumberRule, categories, numbers
from ctrbench.data.source import Source
from ctrbench.specs.schema import Planted

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

_USEFUL = {"user": 200, "ad": 12, "site": 8, "device": 4, "slot": 4}  # each field's number of values
_NOISE = {"browser": 5, "region": 10, "weekday": 7, "language": 6, "theme": 3}
_TAGS = ("cars", "food", "games", "music", "news", "sport")


def _generate(rows: int, seed: int) -> Iterator["Chunk"]:
    import numpy as np
    import polars as pl

    from ctrbench.data.chunk import CHUNK_ROWS, Chunk

    rng = np.random.RandomState(seed % 2**32)  # NumPy keeps this generator's streams the same in every version
    sizes = _USEFUL | _NOISE

    def spread(size: int) -> np.ndarray:
        return rng.permutation(np.linspace(-1, 1, size))

    def signs(size: int) -> np.ndarray:
        return np.sign(spread(size))

    alone = {name: spread(size) for name, size in _USEFUL.items()}
    paired = {name: signs(sizes[name]) for name in ("ad", "site")}
    tripled = {name: signs(sizes[name]) for name in ("site", "device", "slot")}
    tag_effects = spread(len(_TAGS))
    for start in range(0, rows, CHUNK_ROWS):
        size = min(CHUNK_ROWS, rows - start)
        drawn = {name: rng.randint(0, values, size, dtype=np.int64) for name, values in sizes.items()}
        log_price = rng.normal(size=size)
        tagged = rng.random_sample((size, len(_TAGS))) < 0.3
        logit = (
            -1.2
            + 0.6 * sum(effect[drawn[name]] for name, effect in alone.items())
            - 0.5 * log_price
            + 0.7 * (tagged * tag_effects).sum(axis=1) / np.maximum(tagged.sum(axis=1), 1)
            + 0.8 * np.prod([effect[drawn[name]] for name, effect in paired.items()], axis=0)
            + 0.8 * np.prod([effect[drawn[name]] for name, effect in tripled.items()], axis=0)
        )
        truth = 1 / (1 + np.exp(-logit))
        tags = [pl.when(pl.Series(tagged[:, number])).then(pl.lit(tag)) for number, tag in enumerate(_TAGS)]
        frame = pl.DataFrame(drawn).select(
            *(pl.format(f"{name}-{{}}", name).alias(name) for name in sizes),
            price=np.round(20 * np.exp(0.7 * log_price), 2),
            tags=pl.concat_str(tags, separator="|", ignore_nulls=True).replace("", None),
            clicked=rng.random_sample(size) < truth,
            truth=np.round(truth, 6),
        )
        yield Chunk.at(frame, "demo", start + 1, "row")


_FIELDS = (
    *categories(*_USEFUL),
    *numbers("price", rule=NumberRule()),
    FieldRule("tags", "list", "tags", "|"),
    *categories(*_NOISE),
)
SOURCES = (
    Source(
        "demo",
        "Generated clicks with planted first-, second- and third-order effects: 40,000 rows, no download.",
        Encoding(_FIELDS, "clicked", group="user", truth="truth"),
        generate=_generate,
        rows=40_000,
        notes=("The rows are generated, not real clicks.",),
        planted=Planted(useful=(*_USEFUL, "price", "tags"), noise=tuple(_NOISE)),
    ),
)
