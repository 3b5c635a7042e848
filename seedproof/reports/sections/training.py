"""Learning curves, sample efficiency, checkpoints and flagged runs."""

from collections.abc import Iterator
from functools import partial

from seedproof.reports.blocks import Facts, Section, Table
from seedproof.reports.formatting import (
    NOT_AVAILABLE,
    IntervalEstimate,
    format_confidence_level,
    format_interval,
    format_list,
    format_number,
    format_range,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.learning import CurveBandRecord, EfficiencyRecord
from seedproof.reports.sections.training_curves import DIAGNOSTIC_LABELS, build_training_figures


def build_training_section(audit: RunAudit) -> Section:
    efficiencies = {
        name: curve.efficiency for name, curve in audit.learning.items() if curve.efficiency
    }
    return Section(
        "Training" if audit.learning else "Runs to check",
        [
            *build_training_figures(audit),
            _build_diagnostics_table(audit),
            _build_efficiency_table(efficiencies, audit.settings.alpha),
            _build_speedup_table(efficiencies),
            _build_checkpoints_table(audit),
            Facts("Flagged runs", list(_list_flagged_runs(audit))),
        ],
    )


def _build_diagnostics_table(audit: RunAudit) -> Table:
    def format_change(band: CurveBandRecord | None) -> str:
        return format_range((band.median[0], band.median[-1]) if band else None, format_number)

    return Table(
        "Training diagnostics",
        "The median over seeds at the first and at the last checkpoint.",
        ["Agent", *DIAGNOSTIC_LABELS.values()],
        [
            [name, *(format_change(curve.series.get(key)) for key in DIAGNOSTIC_LABELS)]
            for name, curve in audit.learning.items()
            if curve.series.keys() & DIAGNOSTIC_LABELS
        ],
    )


def _build_efficiency_table(efficiencies: dict[str, EfficiencyRecord], alpha: float) -> Table:
    rows = [
        [
            name,
            format_range((result.start, result.best), partial(format_number, digits=3)),
            _format_censored_estimate(result, 0, "not reached")
            if result.improves
            else "no improvement",
            f"{result.runs.count(None)} of {len(result.improved)}"
            if result.runs
            else NOT_AVAILABLE,
            f"{result.improved.count(False)} of {len(result.improved)}",
        ]
        for name, result in efficiencies.items()
    ]
    return Table(
        "Sample efficiency",
        "The episodes until the median seed reaches its target, which is 80% of the rise from the "
        "agent's initial to its best training reward, with a "
        f"{format_confidence_level(alpha)} interval over seeds. The interval has no upper bound if "
        "too many seeds missed the target or the reward was still rising. Each agent has its own "
        "target, so an agent with a low best reward can appear efficient.",
        ["Agent", "Initial to best reward", "Episodes", "Missed the target", "Never improved"],
        rows,
    )


def _build_speedup_table(efficiencies: dict[str, EfficiencyRecord]) -> Table:
    """Compare the first learner with the others. audit.json has every pair."""
    name = next(iter(efficiencies), "")
    speedups = efficiencies[name].speedup if efficiencies else {}
    return Table(
        "Episodes compared",
        f"The episodes that each agent needs, divided by those that {name} needs, within their "
        "common training budget.",
        ["Agent", "Budget in episodes", "Episode ratio"],
        [
            [
                other,
                format_number(ratio.episodes, 0),
                _format_censored_estimate(ratio, 2, NOT_AVAILABLE),
            ]
            for other, ratio in speedups.items()
        ],
    )


def _format_censored_estimate(result: IntervalEstimate, digits: int, missing_text: str) -> str:
    """Format an estimate whose interval may have no upper bound."""
    formatter = partial(format_number, digits=digits)
    estimate = missing_text if result.estimate is None else formatter(result.estimate)
    low, high = result.interval or (None, None)
    if low is None:
        return estimate
    if not low and high is None:
        return estimate if result.estimate is None else f"{estimate} (unbounded)"
    return f"{estimate} ({format_interval((low, high), formatter)})"


def _build_checkpoints_table(audit: RunAudit) -> Table:
    rows = []
    for name, curve in audit.learning.items():
        runs = audit.agents[name].runs
        if steps := [run.chosen_step for run in runs if run.chosen_step is not None]:
            rows.append(
                [
                    name,
                    format_number(curve.steps[-1], 0),
                    format_range((min(steps), max(steps)), partial(format_number, digits=0)),
                    *(
                        f"{sum(step == bound for step in steps)} of {len(steps)}"
                        for bound in (curve.steps[0], curve.steps[-1])
                    ),
                ]
            )
    return Table(
        "Checkpoints",
        "Each seed is tested at its best checkpoint on validation data. If that is the first, "
        "later training did not improve the validation score. If it is the last, the seed may need "
        "more training.",
        ["Agent", "Steps trained", "Selected steps", "First selected", "Last selected"],
        rows,
    )


def _list_flagged_runs(audit: RunAudit) -> Iterator[tuple[str, str]]:
    for name, agent in audit.agents.items():
        seeds_by_flag: dict[str, list[int | None]] = {}
        for run in agent.runs:
            for run_flag in run.flags:
                seeds_by_flag.setdefault(run_flag, []).append(run.seed)
        for training in audit.learning[name].runs if name in audit.learning else []:
            if training.state and training.seed not in seeds_by_flag.get("diverged", []):
                seeds_by_flag.setdefault(training.state, []).append(training.seed)
        texts = [
            f"{flag}: seed{'s' * (len(seeds) > 1)} {format_list(seeds, 20)}"
            if agent.seeded
            else flag
            for flag, seeds in seeds_by_flag.items()
        ]
        if texts:
            yield name, "; ".join(texts)
