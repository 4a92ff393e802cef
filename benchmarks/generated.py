"""Generated rows in Criteo's layout, for timing and scale. They are not clicks: never quote accuracy from them.

python benchmarks/generated.py ROWS OUT
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

# The number of distinct values in each of the real columns C1 to C26, and the power law that their counts follow.
CARDINALITIES = (
    *(1460, 583, 10_131_227, 2_202_608, 305, 24, 12_517, 633, 3, 93_145, 5683, 8_351_593, 3194),
    *(27, 14_992, 5_461_306, 10, 5652, 2173, 4, 7_046_547, 18, 15, 286_181, 105, 142_572),
)
EXPONENT = 1.08
COUNTS = 13
_PIECE_ROWS = 250_000
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def write_criteo_like(path: Path, rows: int, seed: int = 0) -> None:
    """Write tab-separated rows: a label, 13 counts and 26 hashed ids, with gaps in both."""
    rng = np.random.default_rng(seed)
    with Path(path).open("wb") as file:
        for start in range(0, rows, _PIECE_ROWS):
            _piece(min(_PIECE_ROWS, rows - start), rng).write_csv(file, separator="\t", include_header=False)


def _piece(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    def with_gaps(values: np.ndarray, share: float) -> pl.Series:
        return pl.Series(values).set(pl.Series(rng.random(rows) < share), None)

    counts = {f"I{n + 1}": np.exp(rng.normal(1 + n % 4, 1.6, rows)).astype(np.int64) for n in range(COUNTS)}
    counts["I2"] -= 2  # the real column has small negative values
    hashes = {f"C{n + 1}": _hash(_ranks(size, rows, rng), n) for n, size in enumerate(CARDINALITIES)}
    # A hash's low byte serves as the effect of its value on the label.
    logits = -1.3 + sum((hashed % 256 - 127.5) / 360 for hashed in hashes.values())
    return pl.DataFrame(
        {"label": (rng.logistic(size=rows) < logits).astype(np.int8)}
        | {name: with_gaps(values, 0.2) for name, values in counts.items()}
        | {name: with_gaps(_hex(hashed), 0.03).cast(pl.String) for name, hashed in hashes.items()}
    )


def _ranks(size: int, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Draw from 1 to `size` with density falling as rank^-EXPONENT, by inverting its distribution function."""
    tail = rng.uniform((size + 1.0) ** (1 - EXPONENT), 1, rows)
    return (tail ** (1 / (1 - EXPONENT))).astype(np.uint32)


def _hash(ranks: np.ndarray, column: int) -> np.ndarray:
    """One-to-one on 32 bits, so that a column keeps its cardinality."""
    mixed = (ranks + np.uint32(column << 24)) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ (mixed >> 13)) * np.uint32(0xC2B2AE35)
    return mixed ^ (mixed >> 16)


def _hex(hashes: np.ndarray) -> np.ndarray:
    nibbles = (hashes[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15
    return _HEX_DIGITS[nibbles].view("S8").ravel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    write_criteo_like(arguments.out, arguments.rows)
