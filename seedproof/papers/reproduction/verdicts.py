"""The verdict on each claim: supported, contradicted or undecided."""

from collections.abc import Mapping
from typing import Any, Literal

from seedproof import stats
from seedproof.papers.claims.paper import Claim, Paper
from seedproof.papers.claims.planning import PlannedCheck
from seedproof.papers.claims.rerun import Question
from seedproof.papers.reproduction.claim_tests import run_claim_test
from seedproof.papers.reproduction.runs import RunCollection
from seedproof.reports.schema.reproduction import ClaimPartRecord, ClaimRecord
from seedproof.stats.comparison import MIN_SEEDS


def assign_claim_verdicts(
    paper: Paper,
    claims: Mapping[str, Claim | Question],
    plans: Mapping[str, list[PlannedCheck]],
    results: RunCollection,
) -> dict[str, ClaimRecord]:
    """Test `claims`, with a Holm correction over those that have at least one measured part."""
    alpha = results.settings.alpha
    parts = {
        key: [_evaluate_check(paper, part, results) for part in plan] for key, plan in plans.items()
    }
    combined = {
        key: _combine_p_values(parts[key], alpha)
        for key in parts
        if any(not part.missing for part in parts[key])
    }
    adjusted = dict(zip(combined, stats.holm([p for p, _ in combined.values()]), strict=True))
    return {
        key: ClaimRecord(
            text=claims[key].text,
            verdict=combined[key][1] if adjusted.get(key, 1) < alpha else "undecided",
            tested=key in combined,
            p_value=combined[key][0] if key in combined else None,
            p_adjusted=adjusted.get(key),
            parts=parts[key],
        )
        for key in parts
    }


def _combine_p_values(
    parts: list[ClaimPartRecord], alpha: float
) -> tuple[float, Literal["supported", "contradicted"]]:
    """Support takes the largest p-value of all parts; contradiction, the smallest (Bonferroni)."""
    opposing = [(part.p_against, part.unproven) for part in parts if part.p_against is not None]
    p_against = min((p for p, unproven in opposing if not unproven), default=1.0)
    p_against = min(p_against * len(opposing), 1.0)
    p_for = max(1.0 if part.p_for is None or part.weak_rival else part.p_for for part in parts)
    # An effect significantly smaller than the printed one does not support the claim.
    if any(p < alpha for p, _ in opposing):
        p_for = 1.0
    return (p_for, "supported") if p_for < p_against else (p_against, "contradicted")


def _evaluate_check(paper: Paper, part: PlannedCheck, results: RunCollection) -> ClaimPartRecord:
    check = part.check
    description: dict[str, Any] = {
        **check.model_dump(include={"kind", "metric", "method", "among", "figure", "run"}),
        "against": next(iter(check.against), None),
        "table": part.table,
        "dates": check.window,
        "lower_is_better": check.direction < 0,
        "claimed": check.value and str(check.value),
        "printed": _get_printed_values(paper, part),
    }
    try:
        result = run_claim_test(part, results)
    except ValueError as error:
        return ClaimPartRecord(**description, missing=str(error))
    sides = result.agent_returns
    controls = {
        side.address: status for side in sides if (status := results.get_control_status(side))
    }
    unproven = {address: status for address, status in controls.items() if status != "passed"}
    return ClaimPartRecord(
        **description,
        missing=None,
        agents=[side.address for side in sides],
        window=sides[0].split_returns.date_summary if sides else None,
        estimate=result.effect.estimate,
        interval=result.effect.interval,
        over_history=result.covers_time_variance,
        p_for=result.p_for,
        p_against=result.p_against,
        unproven=unproven,
        # Beating a learner that failed the control is no evidence; beating a fixed rule still is.
        weak_rival=bool(unproven) and any(side.address in controls for side in sides[1:]),
        few_seeds=any(len(side.returns) < MIN_SEEDS for side in sides if side.is_seeded),
        **result.details,
    )


def _get_printed_values(paper: Paper, part: PlannedCheck) -> list[str] | None:
    """Return the paper's values for both sides, if `part` belongs to a printed table."""
    if part.table is None:
        return None
    rows, check = paper.tables[part.table].methods, part.check
    cells = [rows[str(name)].cells.get(check.metric) for name in (check.method, *check.against)]
    return [cell.text for cell in cells if cell] if all(cells) else None
