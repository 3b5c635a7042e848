"""Expansion of claims into the individual checks that a rerun evaluates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from seedproof.errors import InputError
from seedproof.papers.claims.paper import Claim, Paper
from seedproof.papers.claims.rerun import RERUN_METRICS, ReproducedTable, RerunCheck

INHERITED_FIELDS = ("kind", "method", "against", "metric", "value", "lower_is_better", "window")


@dataclass(frozen=True)
class PlannedCheck:
    """A check with every field resolved, and at most one comparator."""

    check: RerunCheck
    agents: Mapping[str, str]
    """The agent for each of the paper's methods."""
    table: str | None = None


def plan_claims(paper: Paper) -> dict[str, list[PlannedCheck]]:
    """Plan each claim's checks. The list is empty for a claim that a rerun cannot test."""
    return {key: _plan_claim(paper, f"claims.{key}", claim) for key, claim in paper.claims.items()}


def plan_questions(paper: Paper) -> dict[str, list[PlannedCheck]]:
    return {
        key: _plan_claim(paper, f"questions.{key}", Claim(text=question.text, rerun=question.rerun))
        for key, question in paper.questions.items()
    }


def _plan_claim(paper: Paper, location: str, claim: Claim) -> list[PlannedCheck]:
    checks = claim.rerun
    if checks is None:
        testable = claim.kind in RerunCheck.required_fields and claim.metric in RERUN_METRICS
        checks = (RerunCheck(),) * (
            testable and bool(claim.against or any(paper.iter_pairs(claim)))
        )
    parts = [part for check in checks for part in _expand_check(paper, claim, check)]
    for part in parts:
        try:
            part.check.validate_fields()
        except ValueError as error:
            raise InputError(f"{location}.rerun: {error}") from None
    return parts


def _expand_check(paper: Paper, claim: Claim, declared: RerunCheck) -> Iterator[PlannedCheck]:
    inherited = [key for key in INHERITED_FIELDS if key not in declared.model_fields_set]
    check = declared.model_copy(update={key: getattr(claim, key) for key in inherited})
    pairs = list(paper.iter_pairs(claim)) if declared.applies_to_table_pairs else []
    for table, comparator, *_ in pairs:
        for scope in paper.tables[table].rerun:
            if not scope.marks and scope.judges:
                scoped_check = _apply_table_scope(check, paper, table, scope, comparator)
                yield PlannedCheck(scoped_check, paper.agents | scope.agents, table)
    paired = {comparator for _, comparator, *_ in pairs}
    if "against" not in RerunCheck.required_fields.get(check.kind, ()) or not (
        pairs or check.against
    ):
        yield PlannedCheck(check, paper.agents)
        return
    for comparator in check.against:
        if comparator not in paired:
            yield PlannedCheck(check.model_copy(update={"against": (comparator,)}), paper.agents)


def _apply_table_scope(
    check: RerunCheck, paper: Paper, name: str, scope: ReproducedTable, comparator: str
) -> RerunCheck:
    table = paper.tables[name]
    return check.model_copy(
        update={
            "against": (comparator,),
            "run": scope.run,
            "window": check.window or scope.window or table.window,
            "split": check.split or scope.split or table.evaluation_split,
        }
    )
