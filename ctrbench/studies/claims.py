"""A paper's claims, and the rule that gives each a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from ctrbench.evaluation.significance import Effect, difference
from ctrbench.studies.findings import Findings, Metric
from ctrbench.studies.result import Column, Row, Table
from ctrbench.studies.standings import VERDICT, estimate

# In AUC. CTR papers present gains of this size as ones that matter, so "no difference" must rule them out.
MARGIN = 0.001

HOLDS, CONTRADICTED, UNCLEAR, NOT_RUN = "holds", "contradicted", "not distinguishable", "not run"

_NUMBER = Column("number", "#", "count")
_RULE = (
    "A claim holds if the 95% interval of each of its comparisons supports it. It is contradicted if one interval "
    "rules it out, even when widened for the number of comparisons in that claim. A claim of no difference needs "
    f"intervals within ±{MARGIN} AUC."
)


@dataclass(frozen=True)
class Check:
    """That arm `a` is better than arm `b` or, if `equal`, within the margin of it."""

    a: str
    b: str
    metric: Metric = "auc"
    equal: bool = False

    def __str__(self) -> str:
        relation = "=" if self.equal else ">" if self.metric == "auc" else "<"
        return f"{self.a} {relation} {self.b}" + ("" if self.metric == "auc" else f" ({self.metric})")

    def measure(self, findings: Findings) -> Effect | None:
        samples = findings.samples[self.metric]
        return difference(samples[self.a], samples[self.b]) if self.a in samples and self.b in samples else None

    def verdict(self, gap: Effect | None, family: int) -> str:
        # Holding needs every check to pass, so it needs no correction. One check is enough to contradict, so that does.
        if gap is None:
            return NOT_RUN
        plain, widened = gap.radius(), gap.radius(family)
        if plain is None or widened is None:
            return UNCLEAR
        lead = MARGIN - abs(gap.value) if self.equal else gap.value if self.metric == "auc" else -gap.value
        return HOLDS if lead > plain else CONTRADICTED if -lead > widened else UNCLEAR


@dataclass(frozen=True)
class Claim:
    text: str
    experiment: str
    checks: tuple[Check, ...]


def beats(winners: Sequence[str], losers: Sequence[str], metric: Metric = "auc") -> tuple[Check, ...]:
    return tuple(Check(a, b, metric) for a, b in product(winners, losers))


def verdict_tables(claims: Sequence[Claim], experiments: Mapping[str, Findings]) -> tuple[Table, Table]:
    """Each claim's verdict, and the comparisons behind them. An experiment that was not run is absent."""
    verdicts, evidence = [], []
    for number, claim in enumerate(claims, 1):
        found = set()
        for check in claim.checks if claim.experiment in experiments else ():
            gap = check.measure(experiments[claim.experiment])
            found.add(verdict := check.verdict(gap, len(claim.checks)))
            evidence.append(Row((number, str(check), estimate(gap) if gap else None, verdict)))
        overall = next((verdict for verdict in (CONTRADICTED, NOT_RUN, UNCLEAR, HOLDS) if verdict in found), NOT_RUN)
        verdicts.append(Row((number, claim.text, overall)))
    columns = (_NUMBER, Column("comparison", "comparison", "text"), Column("delta", "difference", "delta"), VERDICT)
    note = "Each difference is the left side less the right, in test AUC unless stated, with its plain 95% interval."
    return (
        Table("claims", "Claims", (_NUMBER, Column("claim", "claim", "text"), VERDICT), tuple(verdicts), (_RULE,)),
        Table("evidence", "The comparisons behind each claim", columns, tuple(evidence), (note,)),
    )
