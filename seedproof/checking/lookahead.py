"""The look-ahead check: whether a decision depends on later data.

The harness never passes future rows to a decision. Leakage remains possible through the validation
rows that `fit` receives, and through data that the agent loads itself.
"""

from seedproof.checking.context import (
    T_THRESHOLD,
    AgentCheckContext,
    compute_t_statistic,
    find_first_difference,
    perturb_task,
    remove_costs,
)
from seedproof.checking.results import AgentCheck
from seedproof.parsing.table_files import TABLE_SUFFIXES
from seedproof.pipeline.external_agents.sources import SITE_DIRECTORY_NAMES

PERTURBATION_SIZE = 1e-3
"""Small enough to leave a choice among checkpoints alone, and large enough for single precision."""
DATA_FILE_SUFFIXES = {*TABLE_SUFFIXES, ".feather", ".gz", ".h5", ".joblib", ".npy", ".npz", ".pkl"}
DATA_FILE_SUFFIXES -= {".txt"}  # Libraries open text files that are not data.


def check_lookahead(context: AgentCheckContext) -> AgentCheck:
    replica, opened = context.subprocess_run.result()
    if opened_data_files := [file for file in context.data_files if file.resolve() in opened]:
        return AgentCheck(
            "fail",
            f"it opens {opened_data_files[0]} itself, and that file holds the test split. "
            "Take data, for scalers too, only from the arguments of fit() and weights().",
        )
    if (t := _compute_timing_t_statistic(context)) > T_THRESHOLD:
        return AgentCheck(
            "fail",
            f"given synthetic returns, it still predicts the real ones (t = {t:.1f}), so it has "
            "another source: a file, a download or a model trained on these dates.",
        )
    if find_first_difference(context.second_seed_run, replica) is not None:
        return AgentCheck("skip", "this check requires a deterministic agent.")
    result = _check_validation_leakage(context)
    other_data_files = sorted(
        f
        for f in opened
        if f.suffix in DATA_FILE_SUFFIXES and not SITE_DIRECTORY_NAMES.intersection(f.parts)
    )
    if other_data_files and result.status == "pass":
        caution = (
            f"But it opens {other_data_files[0]}: make sure that nothing in it postdates training."
        )
        return AgentCheck("note", f"{result.detail} {caution}")
    return result


def _check_validation_leakage(context: AgentCheckContext) -> AgentCheck:
    """Alter the data from early in validation on. The decisions before that must not move.

    A choice among checkpoints may legitimately respond to a large perturbation. It rarely responds
    to a tiny one, and then in one direction only, whereas a fitted scaler responds to both.
    """
    validation, dates = context.task.splits.validation, context.task.market.dates
    start_row = validation[len(validation) // 4]
    selects_on_validation = getattr(
        context.loaded_agent.agent_class, "selects_on_validation", False
    )
    for magnitude in (PERTURBATION_SIZE, -PERTURBATION_SIZE) if selects_on_validation else (1.0,):
        changed_row = find_first_difference(
            context.first_seed_run,
            context.run_agent(perturb_task(context.task, start_row, magnitude)),
            start_row + 1,
        )
        if changed_row is None:
            return AgentCheck(
                "pass",
                f"altering the data from {dates[start_row]:%F} on changed no earlier decision.",
            )
        date = dates[changed_row]
    advice = " If it only chooses a checkpoint there, set selects_on_validation = True."
    return AgentCheck(
        "fail",
        f"altering the data from {dates[start_row]:%F} on changed the decision for {date:%F}. "
        "Something, such as a scaler, is fitted on validation rows: fit it on task.splits.train."
        + advice
        * (not selects_on_validation),
    )


def _compute_timing_t_statistic(context: AgentCheckContext) -> float:
    """Test whether the run on synthetic returns predicts the real returns."""
    market, (task, targets) = context.task.market, context.noise_run
    if market.signals is not None or market.filings is not None:
        return 0.0  # These stay real in that run, and may predict real returns legitimately.
    rows = task.splits.test
    weights = targets.run_backtest(remove_costs(task), rows).weights[0]
    returns = market.returns[rows] - market.returns[rows].mean(1, keepdims=True)
    return compute_t_statistic(((weights - weights.mean(0)) * returns).sum(1))
