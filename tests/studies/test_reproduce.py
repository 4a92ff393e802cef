import json
import math
from dataclasses import asdict, replace

import pytest

from ctrbench.evaluation.significance import Effect
from ctrbench.specs.errors import InputError
from ctrbench.specs.settings import Settings
from ctrbench.studies.claims import Check
from ctrbench.studies.reproduce import reproduce

CPU = Settings(device="cpu")
YES, NO, UNCLEAR, NOT_RUN = "holds", "contradicted", "not distinguishable", "not run"


def verdicts(result):
    return [claim["verdict"] for claim in result.document["claims"]]


@pytest.mark.parametrize(
    ("check", "value", "family", "expected"),
    [  # the standard error is 0.0001, so a plain interval is ±0.000196
        (Check("a", "b"), 0.00021, 10, YES),
        (Check("a", "b"), 0.00019, 1, UNCLEAR),
        (Check("a", "b"), -0.00021, 1, NO),
        (Check("a", "b"), -0.00021, 10, UNCLEAR),
        (Check("a", "b", "logloss"), -0.00021, 1, YES),
        (Check("a", "b", equal=True), -0.0008, 1, YES),
        (Check("a", "b", equal=True), 0.0009, 1, UNCLEAR),
        (Check("a", "b", equal=True), -0.0011, 1, UNCLEAR),
        (Check("a", "b", equal=True), 0.0012, 1, NO),
    ],
)
def test_decision_rules(check, value, family, expected):
    assert check.verdict(Effect(value, 0, math.inf, 1e-8, math.inf, 0), family) == expected


def test_can_paper(made_up, scripted):
    def error(spec):
        if spec.train.embed not in (32, 48, 60):
            return 3.0
        return {"can": 0.1, "dnn": 1.0, "pnn": 2.0, "nfm": 2.0, "fm": 5.0}[spec.model]

    executor = scripted(error, curve=lambda spec: [0.9, 0.8 if spec.model == "dnn" else 0.85])
    result = reproduce("can", {name: made_up(name) for name in ("criteo", "movielens")}, CPU, 5, executor)
    assert verdicts(result) == [YES, YES, YES, YES, NO, NO, YES, UNCLEAR, YES, YES]
    (specs,) = executor.rounds
    assert len({spec.name for spec in specs}) == 5 * (5 + 5 + 2 + 6)
    assert {spec.data for spec in specs if spec.train.embed != 32} == {"criteo"}
    assert {spec.data for spec in specs if spec.train.l2 == 0} == {"movielens"}
    assert any("3,000 training rows; the paper implies 2,000,000" in text for text in result.document["differences"])
    for shown in (result.tables, result.plots):
        assert len({one.name for one in shown}) == len(shown)
    json.dumps(asdict(result), allow_nan=False)


def test_claims_without_their_data_are_not_run_and_one_seed_settles_nothing(made_up, scripted):
    settings = replace(CPU, epochs=3, set=("pnn.hidden=8",))
    result = reproduce("can", {"movielens": made_up("movielens")}, settings, 1, scripted(lambda spec: len(spec.model)))
    assert verdicts(result) == [NOT_RUN] * 3 + [UNCLEAR] * 7
    assert any("--epochs 3 --set pnn.hidden=8" in text for text in result.document["differences"])


def test_hoan_paper(made_up, scripted, inspected):
    def error(spec):
        if spec.model == "xdeepfm":
            return None
        if spec.train.drop == ("f0", "f1", "f2", "f3", "f4"):
            return 3.0
        return {"hoan": 0.1, "lr": 4.0, "fm": 4.0}.get(spec.model, 1.0)

    result = reproduce("hoan", {"criteo": made_up("criteo")}, CPU, 5, scripted(error))
    assert verdicts(result) == [YES, NOT_RUN, YES, NOT_RUN, NO, YES, YES]
    published = {row["model"]: row["paper_auc"] for row in result.document["rows"]}
    assert (published["dacn"], published["no top 5"]) == (0.7922, 0.7806)


def test_nothing_is_trained_without_the_papers_data(made_up, scripted):
    executor = scripted(None)
    assert verdicts(reproduce("hoan", {"movielens": made_up("movielens")}, CPU, 3, executor)) == [NOT_RUN] * 7
    with pytest.raises(InputError, match="Did you mean 'hoan'"):
        reproduce("haon", {}, CPU, 3, executor)
    assert not executor.rounds
