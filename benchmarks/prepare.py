"""Times the whole `ctrbench prepare criteo` command on generated rows, with its peak memory. Linux only.

python benchmarks/prepare.py --peers PYTHON      beside FuxiCTR, which PYTHON must have, on 2M rows

Peak RSS counts a mapped file's pages once for each mapping, and FuxiCTR maps its input once for each column. So the
ratio of memory is of private memory, which leaves files out and is sampled every 20 ms.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ctrbench.specs.hardware import usable_cores

HERE = Path(__file__).parent
HEADER = ",".join(["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))])


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    rss_gb: float
    private_gb: float


def measure(*command: str | Path) -> Cost:
    """Run a command. This process stays small, because a child's peak memory starts from its parent's."""
    with TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        private = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                private = max(private, int(found[1]))
            time.sleep(0.02)
        seconds, (_, status, usage) = time.perf_counter() - start, ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{output.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, private * 1024 / 1e9)


def ours(rows: Path) -> Cost:
    command = Path(sysconfig.get_path("scripts"), "ctrbench")
    os.environ["CTRBENCH_DATA"] = str(rows.parent / "ctrbench")
    cost = measure(command, "prepare", "criteo", "--source", rows, "--rows", "all")
    shutil.rmtree(os.environ["CTRBENCH_DATA"])
    return cost


def split_for_peer(rows: Path) -> None:
    """FuxiCTR takes its splits as three CSV files. Making them is not counted against it."""
    paths = [rows.with_name(f"{split}.csv") for split in ("train", "valid", "test")]
    with rows.open() as lines, paths[0].open("w") as train, paths[1].open("w") as valid, paths[2].open("w") as test:
        for file in (train, valid, test):
            print(HEADER, file=file)
        targets = [*[train] * 8, valid, test]
        for number, line in enumerate(lines):
            targets[number % 10].write(line.replace("\t", ","))


def show(tool: str, rows: int, cost: Cost) -> None:
    cells = (f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{rows / cost.seconds:,.0f}")
    print(f"| {tool} | {rows:,} | {' | '.join(cells)} | {cost.rss_gb:.2f} | {cost.private_gb:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", type=Path, metavar="PYTHON", help="a Python that has fuxictr and polars<2")
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000], help="the sizes to run")
    parser.add_argument("--repeats", type=int, default=1, help="run each tool this often and keep its quickest run")
    parser.add_argument("--scratch", type=Path, help="a folder on a disk with room for the generated rows")
    arguments = parser.parse_args()
    print(f"Generated rows; {platform.system()} {platform.machine()}, {usable_cores()} cores.\n")
    print("| tool | rows | seconds | CPU seconds | rows a second | peak RSS, GB | private, GB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    ratios = []
    for size in arguments.rows:
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            rows = Path(scratch, "train.txt")
            measure(sys.executable, HERE / "generated.py", str(size), rows)
            own = min(ours(rows) for _ in range(arguments.repeats))
            show("ctrbench", size, own)
            if arguments.peers:
                split_for_peer(rows)
                peer = min(
                    measure(arguments.peers, HERE / "prepare_fuxictr.py", scratch) for _ in range(arguments.repeats)
                )
                show("FuxiCTR, without Ray", size, peer)
                speed, memory = peer.seconds / own.seconds, own.private_gb / peer.private_gb
                ratios.append(f"\nAt {size:,} rows ctrbench is {speed:.1f}x as fast, in {memory:.0%} of the memory.")
    print(*ratios)


if __name__ == "__main__":
    main()
