"""Checks the significance test by simulation, and times it: `python benchmarks/statistics_check.py [--trials N]`.

Scores are generated as normal noise plus a shift for clicks, so each run's true AUC is
known exactly. They pass through the same code as a real study's.
"""

import argparse
import time
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
from scipy.special import ndtri

from ctrbench.evaluation.rows import Rows
from ctrbench.evaluation.summary import summarise
from ctrbench.studies.standings import Standings

BASE_AUC = 0.75
SHARED, PER_MODEL, PER_RUN = np.sqrt([0.85, 0.10, 0.05])  # the parts of a score's unit noise


@dataclass(frozen=True)
class World:
    seed_noise: tuple[float, ...] = (0.01, 0.01)  # per model: the deviation of its runs' true AUC
    seeds: int = 5
    rows: int = 500
    users: int = 0  # with users, their sizes are uneven and half of each part of the noise is theirs
    ignore_users: bool = False
    weighted: bool = False
    click_rate: float = 0.3
    gap: float = 0.0  # the first model's lead in true AUC

    def study(self, rng: np.random.Generator) -> Standings:
        labels = rng.permutation(self.rows) < self.click_rate * self.rows
        users = (self.users * rng.random(self.rows) ** 1.5).astype(np.int32)
        weights = rng.exponential(size=self.rows) if self.weighted else None
        rows = Rows.of(labels, weights, users if self.users and not self.ignore_users else None)

        def noise() -> np.ndarray:
            own = rng.standard_normal(self.rows, np.float32)
            return (own + rng.normal(size=2 * self.users)[2 * users + labels]) / np.sqrt(2) if self.users else own

        shared, batch_order = SHARED * noise(), rng.normal(size=self.seeds)
        samples = {}
        for model, deviation in enumerate(self.seed_noise):
            luck = (batch_order + rng.normal(size=self.seeds)) / np.sqrt(2)  # a seed's models share half of it
            shifts = np.sqrt(2) * ndtri(BASE_AUC + (self.gap if model == 0 else 0) + deviation * luck)
            errors = shared + PER_MODEL * noise()
            runs = (summarise(rows, errors + PER_RUN * noise() + shift * labels).auc for shift in shifts)
            samples[str(model)] = dict(enumerate(runs))
        return Standings(samples)

    def rates(self, trials: int) -> tuple[float, float]:
        """How often any two models are called different, and the median gap that the studies say they can detect."""
        rng = np.random.default_rng(0)
        called, detectable = 0, []
        for _ in range(trials):
            study = self.study(rng)
            winners = [b for (_, b), gap in study.pairs.items() if gap.significant(study.family)]
            called += "0" in winners if self.gap else bool(winners)
            detectable.append(study.detectable or np.inf)
        return called / trials, median(detectable)


WORLDS = {
    "no seed noise, 2 seeds": World((0, 0), seeds=2),
    "no seed noise, 5 seeds": World((0, 0)),
    "both noises, 3 seeds": World(seeds=3),
    "both noises, 5 seeds": World(),
    "mostly seed noise, 2 seeds": World((0.05, 0.05), seeds=2),
    "mostly seed noise, 5 seeds": World((0.05, 0.05)),
    "one model's seed noise alone, 3 seeds": World((0, 0.05), seeds=3),
    "5 models, 3 seeds": World((0.01,) * 5, seeds=3),
    "weighted rows": World((0, 0), weighted=True),
    "15 clicks": World((0, 0), click_rate=0.03),
    "40 users": World((0, 0), users=40),
    "8 users": World((0, 0), users=8),
    "40 users, wrongly taken as independent rows": World((0, 0), users=40, ignore_users=True),
}


def simulate(trials: int) -> None:
    print(
        "| generated case | equal models called different | stated detectable gap | that gap found |\n|---|--:|--:|--:|"
    )
    for name, world in WORLDS.items():
        false_alarms, gap = world.rates(trials)
        room = gap < 1 - BASE_AUC - 4 * world.seed_noise[0]  # or some runs would need an AUC above 1
        found = f"{replace(world, gap=gap).rates(trials // 4)[0]:.0%}" if room and not world.ignore_users else ""
        print(f"| {name} | {false_alarms:.1%} | {gap:.3f} | {found} |", flush=True)


def measure(count: int) -> None:
    """Prints CPU time, all of it on one core."""
    rng = np.random.default_rng(0)
    labels = rng.random(count) < 0.25
    logits = rng.standard_normal(count, np.float32) + labels
    for name, users in (("no users", None), ("users", rng.integers(count // 20, size=count))):
        start = time.process_time()
        rows = Rows.of(labels, groups=users)
        ready = time.process_time()
        summarise(rows, logits)
        print(f"{count:,} rows, {name}: {ready - start:.2f} s once, then {time.process_time() - ready:.2f} s a run")
    readings = World((0.01,) * 5, rows=10_000).study(rng).samples  # as many blocks as any larger test set has
    start = time.process_time()
    study = Standings(readings)
    tested = [gap.p(study.family) for gap in study.pairs.values()]
    print(f"Testing the {len(tested)} pairs of 5 models with 5 seeds: {time.process_time() - start:.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="studies per case; 0 skips the simulation")
    parser.add_argument("--rows", type=int, default=5_000_000, help="test rows to time; 0 skips the timing")
    options = parser.parse_args()
    if options.trials:
        simulate(options.trials)
    if options.rows:
        measure(options.rows)
