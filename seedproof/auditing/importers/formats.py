"""The registry of table formats that have their own reader.

To add a format, write a module with a predicate and a reader, and add the pair to `READERS`. A
table that no predicate matches is read by its column names, as returns or as scores.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import pandas as pd

from seedproof.auditing.importers.context import ImportContext, SourceTable
from seedproof.auditing.importers.scores import chart_exports, run_exports, sb3
from seedproof.parsing.tables import RawTable

Reader = Callable[[list[SourceTable], ImportContext], Iterator[pd.DataFrame | SourceTable]]
"""Takes all tables of its format. Yields `build_score_rows` frames, or standard dated tables."""

READERS: dict[Callable[[RawTable], bool], Reader] = {
    sb3.is_monitor: sb3.read_monitors,
    chart_exports.is_wandb_chart: chart_exports.read_wandb_charts,
    chart_exports.is_metric_history: chart_exports.read_metric_histories,
    run_exports.is_run_export: run_exports.read_run_exports,
    sb3.is_progress: sb3.read_progress,
}
"""The first predicate that matches a table selects its reader."""


def apply_readers(
    sources: list[SourceTable], context: ImportContext
) -> Iterator[pd.DataFrame | SourceTable]:
    """Yield the output of the registered readers, and then the tables that none matches."""
    by_reader: dict[Reader, list[SourceTable]] = defaultdict(list)
    unmatched = []
    for source in sources:
        read = next((read for matches, read in READERS.items() if matches(source.table)), None)
        if read is None:
            unmatched.append(source)
        elif source.table.cells.empty:
            context.warnings.append(
                f"{source.table.path} has a header and no rows, and is left out. If its run "
                "failed, its agent's score is biased upwards."
            )
        else:
            by_reader[read].append(source)
    for read, tables in by_reader.items():
        yield from read(tables, context)
    yield from unmatched
