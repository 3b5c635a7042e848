"""The importers' entry point: read every input, merge the runs and build the audit."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from seedproof.auditing.build import build_run_audit
from seedproof.auditing.evidence import Evidence, read_run_metadata
from seedproof.auditing.importers.context import ImportContext, SourceTable
from seedproof.auditing.importers.discovery import RETURNS_FILE, expand_results, is_result_directory
from seedproof.auditing.importers.formats import apply_readers
from seedproof.auditing.importers.labels import RunLabel, find_agent
from seedproof.auditing.importers.merging import merge_runs
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.auditing.importers.returns.tables import read_runs
from seedproof.auditing.importers.returns.unit_checks import check_default_kind
from seedproof.auditing.importers.returns.weights import WeightsBacktester
from seedproof.auditing.importers.scores import arrays, tables
from seedproof.auditing.importers.scores.score_audit import audit_scores
from seedproof.auditing.importers.settings import ReadSettings
from seedproof.auditing.importers.undated_series import reject_undated_series
from seedproof.auditing.settings import AuditSettings, read_stored_settings
from seedproof.errors import InputError
from seedproof.harness.calendars import infer_periods_per_year, list_calendar_warnings
from seedproof.harness.prices.price_indices import is_price_index
from seedproof.parsing.table_files import convert_frame_to_table, get_table_stem, read_table
from seedproof.parsing.yaml_input import validate_settings
from seedproof.reports.formatting import format_count
from seedproof.reports.schema import AggregateAudit, RunAudit
from seedproof.storage.checksums import hash_file
from seedproof.storage.json_files import read_json


@dataclass
class ImportedInputs:
    files: list[Path] = field(default_factory=list)
    dated_tables: list[SourceTable] = field(default_factory=list)
    score_tables: list[pd.DataFrame] = field(default_factory=list)


def audit_inputs(
    results: Any, baseline: str, options: dict[str, Any]
) -> tuple[RunAudit | AggregateAudit, pd.DataFrame | None, list[Path]]:
    """Import results from any framework, and audit them.

    Parameters
    ----------
    results : path, DataFrame, list or mapping
        As in `seedproof.audit`.
    baseline : str
        The agent that every other agent is compared with.
    options : dict
        Fields of `ReadSettings` and of `AuditSettings`.

    Returns
    -------
    audit : RunAudit or AggregateAudit
        A RunAudit for dated results, and an AggregateAudit for scores.
    returns : DataFrame or None
        The rows of returns.csv, or None for scores.
    files : list of Path
        The files that were read.
    """
    read_options = {key: options.pop(key) for key in ReadSettings.model_fields if key in options}
    settings = validate_settings(AuditSettings, options)
    context = ImportContext(
        validate_settings(ReadSettings, read_options), baseline, risk_free=settings.risk_free
    )
    inputs, returns = _read_inputs(results, context), None
    audit: RunAudit | AggregateAudit
    if inputs.dated_tables and inputs.score_tables:
        raise InputError(
            f"{inputs.dated_tables[0].table.path} has dates and another input has none. Returns "
            "and scores cannot be audited together."
        )
    if inputs.dated_tables:
        returns = _import_returns(inputs.dated_tables, context)
        audit = _audit_returns(returns, inputs.files, context, options)
    elif sum(map(len, inputs.score_tables)):
        audit = audit_scores(pd.concat(inputs.score_tables), context, settings)
    else:
        raise InputError("there are no results to audit.")
    provenance = audit.provenance.model_copy(
        update={
            "notes": list(dict.fromkeys([*audit.provenance.notes, *context.warnings])),
            "files": {file.as_posix(): hash_file(file) for file in inputs.files},
        }
    )
    audit = audit.model_copy(update={"provenance": provenance, "read": context.format_notes()})
    return audit, returns, inputs.files


def _read_inputs(results: Any, context: ImportContext) -> ImportedInputs:
    inputs, sources, matrices = ImportedInputs(), [], {}
    for index, (name, item) in enumerate(expand_results(results), 1):
        if isinstance(item, pd.DataFrame | pd.Series):
            if item.empty:
                raise InputError(f"frame{index}: the table is empty.")
            table = convert_frame_to_table(Path(f"frame{index}"), pd.DataFrame(item))
            sources.append(SourceTable(table, name))
        elif not isinstance(item, Path):
            matrices[str(name)] = item
        elif item.suffix.lower() in (".pkl", ".pickle"):
            raise InputError(f"{item}: reading a pickle runs its code. Save it with to_csv.")
        elif item.name.startswith("account_value_validation_"):
            context.add_note("left out, as FinRL's validation windows", item)
        else:
            inputs.files.append(item)
            if item.suffix.lower() in arrays.ARRAY_SUFFIXES:
                inputs.score_tables += arrays.read_arrays(item, name, context)
            else:
                sources.append(_read_source(item, name, context.settings.encoding))
    if matrices:
        inputs.score_tables += arrays.read_rliable(matrices, "the mapping", context)
    for source in apply_readers(sources, context):
        if isinstance(source, pd.DataFrame):
            inputs.score_tables.append(source)
        elif (table := source.table).cells.empty:
            raise InputError(f"{table.path}: the table has no rows of data.")
        elif context.find_date_column(table) is not None:
            inputs.dated_tables.append(source)
        elif not table.has_header:
            raise InputError(
                f"{table.path}: the table needs a header to name its columns. Or count them from "
                f"1, as in --date-column 1 --value-column {5 if len(table.names) > 4 else 2}."
            )
        else:
            reject_undated_series(source, context)
            inputs.score_tables.append(tables.read_scores(source, context))
    return inputs


def _read_source(path: Path, agent_name: str | None, encoding: str | None) -> SourceTable:
    if path.name != RETURNS_FILE or not is_result_directory(path.parent):
        return SourceTable(read_table(path, encoding=encoding, may_be_empty=True), agent_name)
    source = SourceTable(read_table(path), agent_name, is_own_result=True)
    match read_json(path.with_name("audit.json")):
        case {"price_indices": list(names)}:
            return replace(source, price_indices=tuple(names))
    return source


def _import_returns(sources: list[SourceTable], context: ImportContext) -> pd.DataFrame:
    if context.settings.overrides and not context.settings.prices:
        raise InputError("--set changes how --prices is read, and --prices is not given.")
    backtester = WeightsBacktester.from_context(context) if context.settings.prices else None
    names = [source.agent_name or get_table_stem(source.table.path) for source in sources]
    context.has_baseline_file = any(map(context.is_baseline, names))
    runs: list[ImportedRun] = []
    for source in sources:
        if backtester and backtester.is_weights_table(source.table):
            runs += backtester.read_runs(source)
        else:
            runs += read_runs(source, context)
    context.check_option_names()
    check_default_kind(runs, context)
    names = [name for run in runs for name in (run.label.agent, run.label.full_name)]
    if backtester and not any(map(context.is_baseline, names)):
        runs += backtester.build_baseline_runs(runs)
    return merge_runs(_drop_baseline_copies(runs, context), context)


def _drop_baseline_copies(runs: list[ImportedRun], context: ImportContext) -> list[ImportedRun]:
    """Keep one copy of a baseline that several result directories of one market contain."""
    first_runs: dict[tuple[RunLabel, str], ImportedRun] = {}
    unique = []
    for run in runs:
        if run.has_seed_column and context.is_baseline(run.label.agent):
            first = first_runs.setdefault((run.label, run.split), run)
            if first is not run and first.returns.equals(run.returns):
                continue
            if first is not run and first.returns.index.isin(run.returns.index).any():
                raise InputError(
                    f"{first.source} and {run.source} hold different returns of the baseline "
                    f"{run.label.agent!r}. Give each as NAME=FILE, and choose one with "
                    f"--baseline NAME/{run.label.agent}."
                )
        unique.append(run)
    return unique


def _audit_returns(
    returns: pd.DataFrame, files: list[Path], context: ImportContext, options: dict[str, Any]
) -> RunAudit:
    metadata: dict[str, Any] = {}
    directory = files[0].parent if len(files) == 1 and files[0].name == RETURNS_FILE else None
    if directory and (directory / "manifest.json").exists():
        metadata = read_run_metadata(directory)
        options = _load_stored_settings(directory) | options
        context.add_note("the frequency, rates and audit settings of this run are used", directory)
    dates = pd.DatetimeIndex(returns["date"][returns["split"] == "test"].unique())
    if periods_per_year := context.settings.periods_per_year:
        metadata["periods_per_year"] = periods_per_year
    elif len(dates) < 2 and not metadata:
        raise InputError("one date does not show the frequency. Add --periods-per-year.")
    elif not metadata:
        metadata["periods_per_year"] = context.periods_per_year or infer_periods_per_year(dates)
        context.warnings += list_calendar_warnings(dates, metadata["periods_per_year"])
    settings = validate_settings(AuditSettings, options | {"baseline": context.baseline})
    price_indices = _find_price_indices(list(returns["agent"].unique()), settings, context)
    settings = settings.model_copy(update={"price_indices": price_indices})
    audit = build_run_audit(Evidence(returns, **metadata), settings)
    window = audit.window
    context.add_note(
        f"Tested on {format_count(window.periods, 'period')} from {window.start} to "
        f"{window.end}, at {audit.periods_per_year:g} a year"
    )
    return audit


def _find_price_indices(
    agents: list[str], settings: AuditSettings, context: ImportContext
) -> tuple[str, ...]:
    """List the agents that omit dividends, whether inferred, stored or declared."""
    declared = [find_agent(n, agents, "--price-index") for n in context.settings.price_index]
    exempt = [find_agent(n, agents, "--total-return") for n in context.settings.total_return]
    if conflicts := [name for name in declared if name in exempt]:
        raise InputError(f"{conflicts[0]!r} is given as both --price-index and --total-return.")
    declared += [*settings.price_indices, *context.price_indices]
    return tuple(n for n in agents if (n in declared or is_price_index(n)) and n not in exempt)


def _load_stored_settings(directory: Path) -> dict[str, Any]:
    path = directory / "audit.json"
    if not path.exists():
        return {}
    content = read_json(path)
    try:
        return read_stored_settings(content)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path}: its settings cannot be read ({error}).") from error
