"""Cai, Wang, Ma and Jin, "CAN: Effective Cross Features by Global Attention Mechanism and Neural Network for Ad Click
Prediction", Tsinghua Science and Technology 27(1), 2022."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

from ctrbench.runs.executor import Executor
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import EMBED_SIZES, Settings
from ctrbench.studies.arms import plan_models, train
from ctrbench.studies.claims import Check, Claim, beats
from ctrbench.studies.compare import compare_arms
from ctrbench.studies.embed_size import plan_sizes, size_findings, size_label
from ctrbench.studies.findings import Findings
from ctrbench.studies.overfitting import overfitting_findings, plan_overfitting
from ctrbench.studies.papers import Paper, without_options_of

MODELS = ("fm", "nfm", "pnn", "dnn", "can")


def _run(datasets: Mapping[str, Dataset], settings: Settings, seeds: int, executor: Executor) -> dict[str, Findings]:
    experiments = [(name, data, plan_models(data, MODELS, settings, seeds)) for name, data in datasets.items()]
    if movielens := datasets.get("movielens"):
        bare = replace(without_options_of(MODELS[:3], settings), l2=None, embed_l2=None, patience=None)
        experiments.append(("overfitting", movielens, plan_overfitting(movielens, MODELS[3:], bare, seeds)))
    swept = datasets.get("criteo") or datasets["movielens"]
    sizes = plan_sizes(swept, ["can"], EMBED_SIZES, without_options_of(MODELS[:4], settings), seeds)
    experiments.append(("embed-size", swept, sizes))

    trained = train(executor, *(plans for _, _, plans in experiments))
    readers = {"overfitting": overfitting_findings, "embed-size": size_findings}
    return {
        name: readers.get(name, compare_arms)(dataset, arms, executor.progress)
        for (name, dataset, _), arms in zip(experiments, trained, strict=True)
    }


def _at(*sizes: int) -> list[str]:
    return [size_label("can", size) for size in sizes]


PAPER = Paper(
    title="The CAN paper, reproduced",
    run=_run,
    claims=(
        Claim("Criteo: CAN beats DNN", "criteo", beats(["can"], ["dnn"])),
        Claim("Criteo: DNN beats PNN and NFM", "criteo", beats(["dnn"], ["pnn", "nfm"])),
        Claim("Criteo: FM is worst", "criteo", beats(MODELS[1:], ["fm"])),
        Claim("MovieLens: CAN beats PNN and NFM", "movielens", beats(["can"], ["pnn", "nfm"])),
        Claim("MovieLens: PNN and NFM beat DNN", "movielens", beats(["pnn", "nfm"], ["dnn"])),
        Claim("MovieLens: FM beats DNN", "movielens", beats(["fm"], ["dnn"])),
        Claim(
            "MovieLens, no L2: CAN's validation AUC falls less after its peak than DNN's",
            "overfitting",
            beats(["can"], ["dnn"], "fall"),
        ),
        Claim(
            "CAN's logloss is best at embedding size 32",
            "embed-size",
            beats(_at(32), _at(*(size for size in EMBED_SIZES if size != 32)), "logloss"),
        ),
        Claim(
            "CAN's AUC is flat over sizes 32, 48 and 60",
            "embed-size",
            tuple(Check(a, b, equal=True) for a, b in combinations(_at(32, 48, 60), 2)),
        ),
        Claim("CAN's AUC falls for sizes above 60", "embed-size", beats(_at(60), _at(96, 128))),
    ),
    data={"criteo": (2_000_000, "a sample"), "movielens": (591_000, "80% of MovieLens-1M without its ratings of 3")},
    differences=(
        "The paper shows its results only as figures, so it has no numbers to set beside ours.",
        "The paper gives no split sizes, decay interval or number of epochs, and does not name the data of its sweep "
        "of embedding sizes. Those are our choices.",
        "The paper found its settings by grid search. We use the ones that it reports, and tune nothing.",
        "The paper's wording on overfitting is ambiguous. We read it as a smaller fall in validation AUC, and test "
        "that over seeds on one validation split.",
    ),
)
