"""Shows that the speed costs no accuracy: whole runs of ctrbench and of Torch-RecHub on a prepared real data set.

python -m benchmarks.accuracy --peers PYTHON data/criteo
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from scipy.stats import ttest_ind

from benchmarks.handover import ask_peers
from ctrbench.runs.executor import LocalExecutor
from ctrbench.runs.folder import RunStore
from ctrbench.runs.plan import plan
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of a prepared data set")
    parser.add_argument("--peers", type=Path, required=True, help="a Python with benchmarks/peers/requirements.txt")
    parser.add_argument("--model", default="dnn")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()
    seeds, model = range(arguments.seeds), arguments.model
    jobs = plan(Dataset.open(arguments.data), [model], Settings(numbers="bucket", epochs=arguments.epochs), seeds)
    with TemporaryDirectory() as scratch:
        ours = [run.record.test.auc for run in LocalExecutor(RunStore(Path(scratch))).run(jobs)]
    theirs = ask_peers(arguments.peers, ["rechub"], jobs[0], [model], seeds)["rechub"][model]
    for tool, aucs in ("ctrbench", ours), ("Torch-RecHub", theirs):
        print(f"{tool}: test AUC {sum(aucs) / len(aucs):.4f} (seeds: {', '.join(f'{auc:.4f}' for auc in aucs)})")
    low, high = ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    print(f"ctrbench minus Torch-RecHub, 95% interval over seeds: {low:+.4f} to {high:+.4f}")


if __name__ == "__main__":
    main()
