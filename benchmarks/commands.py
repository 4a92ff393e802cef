"""Times whole commands on generated Criteo rows, as a user would run them. Linux.

python -m benchmarks.commands            start-up, train, compare and predict, on 2M training rows or fewer
python -m benchmarks.commands --scale    one DNN epoch on 46M rows beside one in memory (needs 25 GB of disk)
"""

import argparse
import os
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.prepare import HERE, Cost, measure
from ctrbench.specs.run import RunRecord, read_record


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        os.environ.update(CTRBENCH_DATA=str(scratch / "data"), CTRBENCH_RESULTS=str(scratch / "results"))

    def run(self, command: str, title: str | None = None, repeats: int = 1) -> Cost:
        program = Path(sysconfig.get_path("scripts"), "ctrbench")
        cost = min(measure(program, *command.format(self.scratch).split()) for _ in range(repeats))
        print(f"| {title or f'`{command}`'} | {cost.seconds:.2f} | {cost.rss_gb:.2f} |", flush=True)
        return cost

    def prepare(self, rows: int) -> None:
        measure(sys.executable, HERE / "generated.py", str(rows), self.scratch / "train.txt")
        self.run("prepare criteo --source {}/train.txt --rows all", f"`prepare criteo --rows all`, {rows:,} rows")

    def train(self, command: str, title: str | None = None) -> tuple[Cost, list[RunRecord]]:
        """The command's cost, and the runs that it added."""
        runs = self.scratch / "results" / "runs"
        before = set(runs.glob("[!.]*"))
        return self.run(command, title), [read_record(folder) for folder in set(runs.glob("[!.]*")) - before]


def everyday(bench: Bench) -> list[str]:
    bench.run("--help", repeats=5)
    os.environ["NUMBA_CACHE_DIR"] = str(bench.scratch / "numba")
    bench.run("train dnn --data demo --epochs 1", "`train dnn --epochs 1` on `demo`, compiling the kernels")
    bench.run("train dnn --data demo --epochs 1 --seed 1", "the same, compiled")
    del os.environ["NUMBA_CACHE_DIR"]

    compare = "compare --models fm,nfm,pnn,dnn,can --seeds 3"
    bench.prepare(250_000)
    bench.run("compare --models fm,nfm,pnn,dnn,can --seeds 1 --epochs 1", "`compare` once, to compile")
    whole, records = bench.train(compare)
    # Each epoch scores the validation split, and the end of the run a test split of the same size.
    work = sum(r.train_seconds + (len(r.epochs) + 1) * 25_000 / r.scoring_rows_per_second for r in records)
    bench.run(compare, "the same, all runs stored", repeats=3)

    bench.prepare(2_500_000)
    _, (dnn,) = bench.train("train dnn --epochs 2")
    predict = bench.run(f"predict {dnn.spec.name} {{0}}/train.txt --out {{0}}/scores.csv", "`predict`, 2,500,000 rows")
    return [
        f"`compare` took {whole.seconds / work:.3f} times its runs' training and scoring ({work:.1f} s).",
        f"The DNN's epochs took {' and '.join(f'{epoch.train_seconds:.1f}' for epoch in dnn.epochs)} s: "
        f"{dnn.rows_per_second:,.0f} rows a second. `predict` scored {2_500_000 / predict.seconds:,.0f} a second.",
    ]


def scale(bench: Bench) -> list[str]:
    rates = {}
    for rows in (4_600_000, 46_000_000):  # the first fits in memory
        bench.prepare(rows)
        _, (record,) = bench.train("train dnn --protocol hoan --epochs 1")
        rates[rows] = record.rows_per_second
        print(f"| of which the epoch, with {record.parameters:,} parameters | {record.train_seconds:.2f} | |")
    small, large = rates.values()
    return [f"Streaming trained {large:,.0f} rows a second, {large / small:.0%} of the {small:,.0f} in memory."]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--scratch", type=Path, help="a folder on a disk with room for the generated rows")
    arguments = parser.parse_args()
    print("| command | seconds | peak GB |\n|---|---:|---:|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        print("", *(scale if arguments.scale else everyday)(Bench(Path(scratch))), sep="\n")


if __name__ == "__main__":
    main()
