"""Construction of a study's audit from its runs' result directories."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from seedproof.agents import Agent
from seedproof.auditing import read_evidence
from seedproof.auditing.context import AuditContext
from seedproof.auditing.settings import AuditSettings
from seedproof.harness.task import Task
from seedproof.papers.reproduction import build_reproduction_record
from seedproof.pipeline.cache_keys import get_market_digest
from seedproof.pipeline.provenance import hash_json
from seedproof.reports.audit_file import AUDIT_FORMAT, STATISTICS_VERSION, load_audit
from seedproof.reports.schema import RunAudit, StudyAudit
from seedproof.reports.schema.agents import AgentDescriptionRecord
from seedproof.reports.schema.context import AuditSettingsRecord
from seedproof.reports.schema.variants import (
    ConfigurationCountsRecord,
    StudyRunRecord,
    ValidationRecord,
)
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import PlannedRun, StudyPlan
from seedproof.studies.rankings import compare_configurations, iter_sweep_results
from seedproof.studies.run_directories import get_run_directory
from seedproof.studies.trial_history import (
    compute_configuration_key,
    list_evaluated_agents,
    read_trial_history,
)
from seedproof.studies.variant_results import VariantResult, build_variant_rows


def build_study_audit(
    plan: StudyPlan, runner: ExperimentRunner, pretest_records: dict[str, Any], directory: Path
) -> StudyAudit:
    """Build the audit. `pretest_records` holds `validation`, `tuning` and `control`."""
    settings, history = plan.headline_settings.audit, read_trial_history(runner.output_directory)
    audits, contexts, variants = {}, {}, {}
    for name, run in plan.runs.items():
        run_directory = get_run_directory(directory, name)
        run_audit = load_audit(run_directory)
        assert isinstance(run_audit, RunAudit)
        context = AuditContext.from_evidence(read_evidence(run_directory), run.params.audit)
        audits[name], contexts[name] = run_audit, context
        task = runner.load_task(run.params)
        training_plan = run.params.make_training_plan()
        for agent in list_evaluated_agents(training_plan, task, run.params.audit.baseline):
            key = _compute_result_key(agent, training_plan.agents, task, run.params.audit)
            variants[name, agent] = VariantResult(name, agent, context, run_audit, key)
    validation, contests = pretest_records["validation"], []
    for contest in validation["contests"]:
        candidates = [variants[entry["run"], contest["agent"]] for entry in contest["candidates"]]
        contests.append(contest | compare_configurations(candidates, settings))
    audit = StudyAudit(
        format=AUDIT_FORMAT,
        statistics_version=STATISTICS_VERSION,
        settings=AuditSettingsRecord(**settings.model_dump(mode="json")),
        configurations=ConfigurationCountsRecord(
            tried=len(history), trials=sum(entry["trial"] for entry in history.values())
        ),
        runs={name: _describe_run(run, audits[name]) for name, run in plan.runs.items()},
        agents={
            name: AgentDescriptionRecord(kind=agent.kind, summary=agent.summary)
            for run_audit in audits.values()
            for name, agent in run_audit.agents.items()
        },
        validation=ValidationRecord(**validation | {"contests": contests}),
        tuning=pretest_records["tuning"],
        control=pretest_records["control"],
        variants=build_variant_rows(variants, plan.runs, settings),
        sweeps=[
            sweep
            for series in plan.series
            for sweep in iter_sweep_results(series, variants, plan.runs, settings)
        ],
        # Evaluated after the statistics above, which add to `skipped_statistics`.
        omitted=[entry for context in contexts.values() for entry in context.skipped_statistics],
        headlines={name: audits[name] for name, run in plan.runs.items() if not run.entry},
    )
    if not settings.claims:
        return audit
    evidence = {name: context.evidence for name, context in contexts.items()}
    record = build_reproduction_record(settings.claims, evidence, audits, settings, audit)
    return audit.model_copy(update={"reproduced": record})


def _compute_result_key(
    agent: str, agents: Mapping[str, Agent], task: Task, settings: AuditSettings
) -> str:
    keys = [compute_configuration_key(agents[name], task) for name in (agent, settings.baseline)]
    rules = [task.trading.model_dump(mode="json"), settings.risk_free, settings.price_indices]
    return hash_json([agent, keys, rules, get_market_digest(task.market)])


def _describe_run(run: PlannedRun, audit: RunAudit) -> StudyRunRecord:
    market = audit.provenance.market
    assert market, "the audit of a trained run names its market"
    return StudyRunRecord(
        entry=run.entry,
        reference=run.reference,
        about=run.description,
        changes=to_jsonable_python(dict(run.overrides), fallback=str),
        market=market.name,
        notes=market.notes,
        window=audit.window,
        baseline=audit.settings.baseline,
    )
