import inspect

import pytest
from typer.main import get_command

from benchmarks.breadth import __main__ as breadth
from benchmarks.breadth import commands, markets, statistics
from seedproof import stats
from seedproof.cli import app


def test_every_public_statistic_and_command_has_a_row():
    public = {name for name in stats.__all__ if inspect.isfunction(getattr(stats, name))}
    assert public == set(statistics.ARGUMENTS)
    timed = {name.replace(",", "").split()[0] for name in commands.ROWS}
    assert set(get_command(app).commands) - timed == {"stage"}  # which `run` is made of


@pytest.mark.slow
@pytest.mark.parametrize("part", [markets, statistics])
def test_every_function_row_runs(part):
    case = part.Case(*breadth.WARM_UP_SIZES[part])
    assert sum(breadth.measure_cpu_seconds(row, case) for row in part.ROWS.values()) > 0


def test_rows_are_filtered_by_name(capsys):
    breadth.main(["help"])
    header, _, row = capsys.readouterr().out.strip().splitlines()
    assert (header, row[:10]) == ("| Command | CPU s | Peak MB |", "| --help |")
