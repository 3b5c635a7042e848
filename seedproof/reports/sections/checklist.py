"""The reproducibility checklist, and the commands and hashes that reproduce a result."""

import shlex
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from seedproof.reports.advice import TRAINING_STATE_DESCRIPTIONS, format_runs_in_state
from seedproof.reports.blocks import Facts, Paragraph, Section, Verdicts
from seedproof.reports.formatting import format_costs, format_count, format_list, format_mapping
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.data_quality import DataQualityRecord
from seedproof.reports.schema.provenance import SplitsRecord

ChecklistItem = tuple[str, str, str]
"""The question, the answer and the evidence. A check that did not run is UNCHECKED, never YES."""

YES, PARTLY, NO, UNCHECKED = "yes", "in part", "no", "not checked"
SURVIVORSHIP_CHECKS = ("survivors", "delistings", "presence")
MAX_LISTED_FILES = 12


def build_checklist_section(audit: RunAudit) -> Section:
    items = [
        *_list_run_items(audit),
        *_list_training_items(audit),
        *_list_timing_items(audit),
        *_list_data_items(audit.data_quality),
        *_list_multiple_testing_items(audit),
        *_list_reproducibility_items(audit),
    ]
    return Section(
        "Reproducibility checklist",
        [
            Paragraph(
                "Each answer comes from this audit's checks and records. "
                "Run the commands in the result directory."
            ),
            Verdicts(items),
            Facts("Commands and hashes", list(_list_reproduction_facts(audit)), code=True),
        ],
        brief=True,
    )


def _list_run_items(audit: RunAudit) -> Iterator[ChecklistItem]:
    agents = audit.agents.values()
    if seed_counts := sorted({len(agent.runs) for agent in agents if agent.seeded}):
        if names := [name for name, agent in audit.agents.items() if agent.few_seeds]:
            yield "Enough seeds?", NO, f"Fewer than 10 distinct seeds of {format_list(names)}."
        else:
            bound = "at least " * (len(seed_counts) > 1)
            yield "Enough seeds?", YES, f"Each seeded agent has {bound}{seed_counts[0]}."
    flags_by_run = [run.flags for agent in agents for run in agent.runs]
    total = format_count(len(flags_by_run), "run")
    if flagged_count := sum(map(bool, flags_by_run)):
        kinds = format_list(sorted({flag for flags in flags_by_run for flag in flags}))
        text = f"{flagged_count} of {total} flagged as {kinds}. All are included."
    else:
        has_learner = any(agent.kind == "learner" for agent in agents)
        checks = ["idle", "ruined", "duplicate", *["diverged", "untrained"] * has_learner]
        text = f"{total}; the checks for {format_list(checks)} runs found none."
    yield "Free of flagged runs?", NO if flagged_count else YES, text


def _list_training_items(audit: RunAudit) -> Iterator[ChecklistItem]:
    question = "Trained well enough?"
    problems = [
        f"{state.capitalize()}: {runs}."
        for state in TRAINING_STATE_DESCRIPTIONS
        if (runs := format_runs_in_state(audit, state))
    ]
    if problems:
        yield question, PARTLY, " ".join(problems)
    elif names := [name for name, curve in audit.learning.items() if not curve.efficiency]:
        yield question, UNCHECKED, f"Too few checkpoints or seeds of {format_list(names)}."
    elif audit.learning:
        yield question, YES, "No seed failed to learn or peaked at its last checkpoint."


def _list_timing_items(audit: RunAudit) -> Iterator[ChecklistItem]:
    windows, trading = audit.provenance.windows, audit.provenance.trading
    question = "Tested on later data?"
    if not windows:
        yield question, UNCHECKED, "Returns do not show which dates were used for training."
    elif all(map(_is_chronological, windows)):
        scope = f", in each of {len(windows)} windows" * (len(windows) > 1)
        yield question, YES, f"Training ends before validation, and validation before test{scope}."
    else:
        yield question, NO, "The dates of the splits overlap."
    if not trading:
        yield "Realistic trading?", UNCHECKED, "Returns do not show costs or trade timing."
        return
    question = "Trades after decisions?"
    if trading.lag:
        yield question, YES, "Each trade executes at the close after the last observed bar."
    else:
        yield question, NO, "Each trade executes at the same close that the agent observed."
    has_costs = trading.cost or trading.spread or trading.impact
    yield "Costs charged?", YES if has_costs else NO, f"{format_costs(trading)}."
    if names := [name for name, agent in audit.agents.items() if "use" in agent.settings]:
        text = f"The code of {format_list(names)} could load other data: run seedproof check-agent."
        yield "User code free of look-ahead?", UNCHECKED, text


def _is_chronological(splits: SplitsRecord) -> bool:
    return all(
        datetime.fromisoformat(first.end) < datetime.fromisoformat(second.start)
        for first, second in pairwise((splits.train, splits.validation, splits.test))
    )


def _list_data_items(quality: DataQualityRecord | None) -> Iterator[ChecklistItem]:
    if not quality:
        yield "Clean data, free of survivorship bias?", UNCHECKED, "The audit has no market data."
        return
    for question, is_survivorship, failure_answer in (
        ("Clean prices?", False, PARTLY),
        ("Free of survivorship bias?", True, NO),
    ):
        findings = [
            finding
            for finding in quality.findings
            if (finding.check in SURVIVORSHIP_CHECKS) == is_survivorship
        ]
        problems = format_list([finding.title for finding in findings if finding.count])
        text = f"{format_count(len(findings), 'check')} found {problems or 'nothing'}."
        yield question, failure_answer if problems else YES, text


def _list_multiple_testing_items(audit: RunAudit) -> Iterator[ChecklistItem]:
    if not audit.comparisons:
        return
    text = f"Verdicts are corrected for {format_count(len(audit.comparisons), 'comparison')}"
    if tried := audit.settings.configurations_tried:
        text += f", and deflated Sharpe ratios for {format_count(tried, 'configuration')}."
    else:
        option = "audit.configurations_tried" if audit.read is None else "--configurations-tried"
        text += f". If more configurations were tried, set {option}."
    yield "All trials counted?", YES if tried else PARTLY, text


def _list_reproducibility_items(audit: RunAudit) -> Iterator[ChecklistItem]:
    question = "Inputs identified?"
    if audit.provenance.code_sha256:
        yield question, YES, "The hashes of the data, parameters and code are below."
    elif audit.provenance.files:
        yield (
            question,
            PARTLY,
            "The result files have hashes; the code and data behind them do not.",
        )
    else:
        yield question, NO, "The results were not read from a file, so they have no hash."
    text = "The agents were trained outside seedproof."
    if audit.provenance.command and audit.read is None:
        text = "The first command below retrains the agents and compares the results."
    yield "Bit-identical on a rerun?", UNCHECKED, text


def _list_reproduction_facts(audit: RunAudit) -> Iterator[tuple[str, str]]:
    provenance = audit.provenance
    if audit.read is not None:
        yield "Repeat the audit", format_audit_command(audit)
    elif provenance.command:
        yield "Verify the results", "seedproof replay . --retrain"
        yield "Repeat the run", provenance.command
    facts = {
        "Data SHA-256": provenance.market.sha256 if provenance.market else None,
        "Parameters SHA-256": provenance.params_sha256,
        "Code SHA-256": provenance.code_sha256,
        "Versions": format_mapping(provenance.versions, " "),
        "Hardware": format_mapping(provenance.hardware, ": "),
    }
    yield from ((label, value) for label, value in facts.items() if value)
    files = list(provenance.files.items())
    yield from ((f"SHA-256 of {name}", digest) for name, digest in files[:MAX_LISTED_FILES])
    if unlisted := files[MAX_LISTED_FILES:]:
        yield format_count(len(unlisted), "more file"), "provenance.files in audit.json"


def format_audit_command(audit: RunAudit) -> str:
    """Return the command that audits the returns.csv written for imported results."""
    keys = ("baseline", "alpha", "margin", "guard", "risk_free", "configurations_tried")
    options = {key: getattr(audit.settings, key) for key in keys}
    # Version 0.1.0 has no `stated` key, and stored an unstated rate as 0.
    has_key = "stated" in audit.risk_free.model_fields_set
    if not (audit.risk_free.stated if has_key else options["risk_free"]):
        del options["risk_free"]
    options |= {"periods_per_year": audit.periods_per_year, "values": "returns", "out": "again"}
    arguments = [
        f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None
    ]
    arguments += [f"--price-index={name}" for name in audit.price_indices]
    return shlex.join(["seedproof", "audit", "returns.csv", *arguments])
