"""The Higher-Order Attention Network paper, whose code is at github.com/meRacle-19/HighOrderAttention."""

from collections.abc import Mapping
from dataclasses import replace

from ctrbench.runs.executor import Executor
from ctrbench.specs.schema import Dataset
from ctrbench.specs.settings import Settings
from ctrbench.studies.arms import plan_models, train
from ctrbench.studies.claims import Check, Claim, beats
from ctrbench.studies.compare import compare_arms
from ctrbench.studies.features import ALL_FIELDS, Removal, removal_label
from ctrbench.studies.findings import Findings
from ctrbench.studies.importance import rank_by_attention
from ctrbench.studies.papers import Paper, without_options_of
from ctrbench.studies.result import Column, Row, Table
from ctrbench.studies.standings import AUC, LOGLOSS, MODEL, mean_cell

K = 5
NO_TOP, NO_BOTTOM = removal_label("top", K), removal_label("bottom", K)

_TABLES_1_AND_2 = {  # AUC and logloss on Criteo
    "lr": (0.7583, 0.4806),
    "fm": (0.7727, 0.4701),
    "crossnet": (0.7779, 0.4655),
    "cin": (0.7816, 0.4642),
    "hoan": (0.7847, 0.4597),
    "dnn": (0.7782, 0.4651),
    "widedeep": (0.7821, 0.4701),
    "dcn": (0.7833, 0.4655),
    "xdeepfm": (0.7879, 0.4642),
    "dacn": (0.7922, 0.4597),
}
_TABLE_3 = {ALL_FIELDS: (0.7811, None), NO_TOP: (0.7806, None), NO_BOTTOM: (0.7810, None)}
MODELS = tuple(_TABLES_1_AND_2)


def _run(datasets: Mapping[str, Dataset], settings: Settings, seeds: int, executor: Executor) -> dict[str, Findings]:
    criteo = datasets["criteo"]
    hoan_only = without_options_of([model for model in MODELS if model != "hoan"], settings)
    removal = Removal(criteo, "hoan", K, hoan_only, seeds, rank_by_attention)
    models, first = train(executor, plan_models(criteo, MODELS, settings, seeds), removal.first_round())
    return {
        "criteo": _beside(compare_arms(criteo, models, executor.progress), _TABLES_1_AND_2, "Tables 1 and 2"),
        "fields": _beside(removal.finish(first[ALL_FIELDS], executor), _TABLE_3, "Table 3"),
    }


def _beside(found: Findings, published: Mapping[str, tuple[float, float | None]], source: str) -> Findings:
    aucs, losses = found.samples["auc"], found.samples["logloss"]
    rows = tuple(
        Row((label, mean_cell(aucs.get(label)), auc, mean_cell(losses.get(label)), logloss))
        for label, (auc, logloss) in published.items()
    )
    columns = (MODEL, AUC, Column("paper_auc", "paper's AUC"), LOGLOSS, Column("paper_logloss", "paper's logloss"))
    return replace(
        found, tables=(Table("paper", f"Our scores beside the paper's {source}", columns, rows), *found.tables)
    )


PAPER = Paper(
    title="The HOAN paper, reproduced",
    run=_run,
    claims=(
        Claim("CrossNet, CIN and HOAN beat FM and LR", "criteo", beats(["crossnet", "cin", "hoan"], ["fm", "lr"])),
        Claim("DCN and xDeepFM beat DNN and Wide&Deep", "criteo", beats(["dcn", "xdeepfm"], ["dnn", "widedeep"])),
        Claim("HOAN is the best single structure", "criteo", beats(["hoan"], ["lr", "fm", "crossnet", "cin"])),
        Claim("DACN is the best hybrid", "criteo", beats(["dacn"], ["dnn", "widedeep", "dcn", "xdeepfm"])),
        Claim(
            "Each hybrid beats its own crossing part",
            "criteo",
            (Check("dcn", "crossnet"), Check("xdeepfm", "cin"), Check("dacn", "hoan")),
        ),
        Claim(f"Dropping the {K} fields with most attention hurts", "fields", beats([ALL_FIELDS], [NO_TOP])),
        Claim(
            f"Dropping the {K} fields with least attention makes no difference",
            "fields",
            (Check(ALL_FIELDS, NO_BOTTOM, equal=True),),
        ),
    ),
    data={"criteo": (32_800_000, "80% of the 41 million that it reports")},
    differences=(
        "The paper states its L2 and dropout for DACN alone and tuned the rest by grid search. Here every model gets "
        "that L2 and its own default options, and nothing is tuned.",
        "HOAN and DACN follow the authors' released code, which adds heads, residuals, layer norm and an MLP to the "
        "paper's equations, unless --set variant=paper is given.",
        "The paper does not say which layer's attention ranks the fields. We use what each receives in the first.",
        "The paper's numbers are copied as printed, though its Table 2 repeats four logloss values of Table 1, and "
        "HOAN's AUC differs between Tables 1 and 3.",
    ),
)
