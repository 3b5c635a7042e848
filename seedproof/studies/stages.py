"""A study as DVC stages: one per entry trains into the block store, and the last tests them."""

from dataclasses import asdict
from pathlib import Path

from seedproof.errors import InputError
from seedproof.parsing.yaml_input import format_suggestion
from seedproof.pipeline.cache_keys import get_market_digest
from seedproof.pipeline.config.run_settings import RunSettings
from seedproof.pipeline.external_agents.inputs import refresh_input_index
from seedproof.pipeline.external_agents.settings import select_external_agents
from seedproof.pipeline.external_agents.sources import find_sources
from seedproof.pipeline.main_job import HEADLINE_RUN
from seedproof.pipeline.provenance import hash_code, hash_json
from seedproof.studies.experiment_runner import ExperimentRunner
from seedproof.studies.plan import StudyPlan
from seedproof.studies.running import check_plan, train_runs, tune_entry
from seedproof.studies.trial_history import write_record


def write_entry_hashes(plan: StudyPlan, runner: ExperimentRunner, directory: Path) -> None:
    """Validate the study, and write each entry's and the headline's input hashes to NAME.json."""
    check_plan(plan, runner)
    # An entry's stage also runs the tuning and scoring code. Its blocks stay cached.
    code_hash = hash_code(("studies",))

    def list_inputs(params: RunSettings) -> list[object]:
        settings = params.model_dump(mode="json", exclude={"audit"})
        agents = select_external_agents(params.agents).values()
        revisions = [
            [
                find_sources(agent).compute_fingerprint(),
                refresh_input_index(agent, runner.store_directory)["revision"],
            ]
            for agent in agents
        ]
        return [settings, get_market_digest(runner.load_task(params).market), revisions, code_hash]

    for entry in (HEADLINE_RUN, *plan.factories):
        record = {
            name: hash_json(list_inputs(plan.runs[name].params))
            for name in _list_entry_runs(entry, plan)
        }
        if search := plan.settings.tuning.get(entry):
            record[entry] = hash_json([repr(search), list_inputs(plan.factories[entry]({}))])
        write_record(directory / f"{entry}.json", record)


def train_entry(entry: str, plan: StudyPlan, runner: ExperimentRunner) -> None:
    """Train an entry's runs, and write their validation scores to scores/NAME.json."""
    if entry not in (entry_names := [HEADLINE_RUN, *plan.factories]):
        raise InputError(
            f"the study has no entry '{entry}'. {format_suggestion(entry, entry_names)}"
        )
    if entry in plan.settings.tuning:
        tune_entry(entry, plan, runner)
    scores = train_runs(_list_entry_runs(entry, plan), plan, runner)
    record = {
        f"{run}/{agent}": asdict(score) for run in scores for agent, score in scores[run].items()
    }
    write_record(runner.output_directory / "scores" / f"{entry}.json", record)


def _list_entry_runs(entry: str, plan: StudyPlan) -> list[str]:
    return [name for name, run in plan.runs.items() if (run.entry or HEADLINE_RUN) == entry]
