"""Check that a `--values KIND` without a name fits every series that it applies to."""

from seedproof.auditing.importers.context import ImportContext
from seedproof.auditing.importers.returns.runs import ImportedRun
from seedproof.auditing.importers.returns.values import format_kind_option
from seedproof.errors import InputError


def check_default_kind(runs: list[ImportedRun], context: ImportContext) -> None:
    """Refuse a `--values KIND` that may have been meant for only some of `runs`."""
    units = [(run.series, run.unit) for run in runs if run.series and run.unit]
    affected = [(series, unit) for series, unit in units if unit.basis.startswith("option")]
    unconfirmed = [(series, unit) for series, unit in affected if unit.basis == "option only"]
    if not unconfirmed:
        return
    kind = unconfirmed[0][1].kind
    if kind in ("percent", "bps"):
        is_mixed = len(unconfirmed) < len(affected) or len({s.aliases[0] for s, _ in affected}) > 1
        suspects = [series for series, _ in unconfirmed] * is_mixed
    else:
        # The values cannot confirm these kinds, and a baseline's own file has another origin.
        baselines = [s for s, _ in unconfirmed if context.is_baseline(s.aliases[0])]
        files = {s.aliases[1] for s, _ in affected if not context.is_baseline(s.aliases[0])}
        suspects = [series for series in baselines if files and series.aliases[1] not in files]
    if suspects:
        series = min(suspects, key=lambda each: not context.is_baseline(each.aliases[0]))
        raise InputError(
            f"{series.location}: --values {kind} may not describe this series, whose values may "
            f"be fractions or in another unit. Give its own, as in "
            f"{format_kind_option(series, 'returns')} or {format_kind_option(series, kind)}."
        )
