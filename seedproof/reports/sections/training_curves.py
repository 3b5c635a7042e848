"""The figures of the training section."""

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from seedproof.reports.blocks import Figure, Panel
from seedproof.reports.colors import assign_agent_colours
from seedproof.reports.plotting import (
    Curve,
    plot_curves,
    render_panel,
    split_into_groups,
    to_float_array,
)
from seedproof.reports.schema import RunAudit
from seedproof.reports.schema.learning import TrainingRunRecord

DIAGNOSTIC_LABELS = {
    "entropy": "Policy entropy",
    "value_loss": "Value loss",
    "relabel_kl": "Relabelling KL",
}
METRIC_LABELS = DIAGNOSTIC_LABELS | {
    "reward": "Training reward, %",
    "validation_sharpe": "Validation Sharpe ratio",
    "train_sharpe": "Rolling Sharpe ratio in training",
}
STATE_MARKERS = {"under-trained": "^", "failed": "x"}


def build_training_figures(audit: RunAudit) -> list[Figure]:
    learners = [name for name, curve in audit.learning.items() if len(curve.steps) > 1]
    groups = split_into_groups(learners, 3)
    return [
        Figure(
            "learning",
            "Learning curves",
            "Training reward (median and range over seeds) and validation Sharpe ratio "
            "(interquartile mean and its interval). A rising reward with a falling Sharpe ratio "
            "indicates overfitting. A triangle marks the final value of an under-trained seed, "
            "whose last checkpoint was its best. A cross marks a failed seed, which diverged or "
            "never increased its reward.",
            [
                panel
                for names in groups
                for panel in _plot_metrics(audit, names, "reward", "validation_sharpe")
            ],
        ),
        Figure(
            "rolling-sharpe",
            "Rolling Sharpe ratio in training",
            "The in-sample Sharpe ratio of the net rollout returns since the previous checkpoint "
            "(median and range over seeds). It includes exploration and uses no risk-free rate.",
            [panel for names in groups for panel in _plot_metrics(audit, names, "train_sharpe")],
        ),
        Figure(
            "diagnostics",
            "Entropy and losses",
            "Median and range over seeds. Entropy is in nats; it is not comparable between kinds "
            "of policy, and can be negative for continuous actions. The relabelling KL is the "
            "divergence between the policy under a trajectory's original and relabelled goals.",
            _plot_metrics(audit, learners, *DIAGNOSTIC_LABELS),
        ),
    ]


def _plot_metrics(audit: RunAudit, names: list[str], *metrics: str) -> list[Panel]:
    """Plot one panel for each metric that any of the agents recorded."""
    panels = []
    for metric in metrics:
        if curves := [curve for name in names if (curve := _build_curve(audit, name, metric))]:
            axes = plot_curves(curves, "Share of the training budget", METRIC_LABELS[metric])
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            if metric == "value_loss" and all(
                (to_float_array(curve.y) > 0).any() for curve in curves
            ):
                axes.set_yscale("log")
            if metric in TrainingRunRecord.model_fields:
                _mark_flagged_seeds(axes, audit, curves, metric)
            panels.append(render_panel(axes))
    return panels


def _build_curve(audit: RunAudit, name: str, metric: str) -> Curve | None:
    learning, colour = audit.learning[name], assign_agent_colours(audit)[name]
    # Budgets differ by orders of magnitude, so steps are normalised by each agent's budget.
    progress = [step / (learning.steps[-1] or 1) for step in learning.steps]
    if band := learning.series.get(metric):
        return Curve(name, colour, progress, band.median, band.low, band.high)
    if metric != "validation_sharpe":
        return None
    if learning.iqm:
        return Curve.from_estimates(name, colour, progress, learning.iqm)
    return Curve(name, colour, progress, learning.mean)


def _mark_flagged_seeds(axes: Axes, audit: RunAudit, curves: list[Curve], metric: str) -> None:
    """Mark final values just beyond the end of the budget, in one column per agent."""
    for column, curve in enumerate(curves, 1):
        runs = audit.learning[curve.name].runs
        for state, marker in STATE_MARKERS.items():
            if values := [getattr(run, metric) for run in runs if run.state == state]:
                x = [1 + 0.025 * column] * len(values)
                axes.scatter(x, to_float_array(values), 14, curve.colour, marker=marker, lw=0.9)
