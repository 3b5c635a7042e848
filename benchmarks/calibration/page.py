"""The published tables, and the bounds that the default test must keep."""

from benchmarks.calibration.markdown import format_table
from benchmarks.calibration.markets import NOISE
from benchmarks.calibration.measure import BASE, FAILURES, REAL, REGIMES, STUDIES
from benchmarks.calibration.procedures import CAUTIOUS, DEFAULT, DEFAULT_MEAN, FIXED

MAX_FALSE_POSITIVES = 6.5
MIN_POWER = 65.0
SETTINGS = (FIXED, DEFAULT, CAUTIOUS)

PAGE = """\
# Calibration

How often seedproof's tests are wrong, and how often they find a real gap, in simulations where the
truth is known. `nox -s calibrate` writes this page, from fixed seeds; do not edit it.
[statistics.md](statistics.md) explains the tests. All rates are in per cent, for two-sided tests at
5%.

## Method

A synthetic run earns the market's return, an active return that all the agent's seeds share, an
offset of its own and noise of its own. Shocks are t(6), with autocorrelation 0.1 and one
GARCH(0.08, 0.9) volatility. The market's Sharpe ratio is 0.8, and tracking error is up to half its
volatility. The base grid has {cells} cells, each of {base.replications:,} replications:

- 3, 5, 10 or 30 seeds;
- 20 quarters, 60 months, 250 days or 1,250 days;
- a deterministic baseline (the market) or a seeded one;
- five ways to split the variance of one run's active return (path/seed/interaction):
  {splits}.

A *false positive* is an interval that misses the true gap. *Power* is the share of intervals wholly
above it once the agent is given an edge, sized in each cell so that a test that knows the standard
error under no edge has 80%. Tests of Sharpe and tests of mean return each have their own true gap
and edge. The risk-free rate is stated, as zero; an unstated rate only removes verdicts.

A rate near 5 has a Monte Carlo standard error of 0.3 at 5,000 replications and 0.5 at 2,000, so the
worst of many cells overstates a little. Cells of one length share their random draws. The bootstrap
and Diebold-Mariano rows use the first {base.slow_replications} replications (standard error 1.3 to
2.9). The guards were chosen on other draws than these.

## Base grid

The default must keep false positives at or below {most} in every cell, for Sharpe and for mean
return, with mean power of at least {least:.0f} for Sharpe. {outcome}

{overview}

Compare power only between tests that hold their level. The seed-only and time-only tests are of
Sharpe; Diebold-Mariano is of the mean return of the average of the seeds.

### False positives by source of noise

Lowest and highest cell.

{by_noise}

### By number of seeds

Mean false positives where the path dominates, then mean power over all cells.

{by_seeds}

### Every cell: Sharpe

False positives against a deterministic / a seeded baseline, and the row's mean power.

{sharpe_cells}

### Every cell: mean return

{mean_cells}

## Resampled real returns

Daily, monthly and quarterly returns of the 20 US stocks, 1990-2022, that skfolio bundles, resampled
in circular blocks of 21 days, 6 months and 2 quarters. Each seed holds 5 stocks picked at random;
the baseline holds all 20, or is seeded likewise. The true gap in Sharpe is the mean estimate over a
cell's {real.replications:,} replications.

{real_overview}

## Stress cases

The base grid again with one thing changed. Worst cell's false positives, with the most false wins
for the agent in brackets.

{stress}

- **Persistent regimes:** the shared active return has a drifting mean, with a half-life of an
  eighth of the test. Faint regimes add 75% to the variance of its average; strong ones 900%.
- **One seed in five fails:** it falls 6 standard deviations below the agent's other seeds.
- **Leverage varies by seed:** each seed levers its active return, log-normally with log SD 0.5.
- **Negative skew:** the shared active return has a skewness of -2 before volatility scales it.

### Faint persistent regimes, worst cell by length

{regimes}

### Failing seeds, worst cell by number of seeds

{failures}
"""


def find_violated_bounds(records):
    """A sentence for each bound that the default misses on the base grid."""
    base = records[records.study == BASE].groupby("test")
    worst, power = base.false_positives.max(), base.power.mean()[DEFAULT]
    violations = [
        f"{test}: {worst[test]:.2f}% false positives in its worst cell."
        for test in (DEFAULT, DEFAULT_MEAN)
        if not worst[test] <= MAX_FALSE_POSITIVES
    ]
    return (
        violations if power >= MIN_POWER else [*violations, f"{DEFAULT}: mean power {power:.2f}%."]
    )


def render_page(records):
    """Markdown from a frame with a row for each study, cell and test."""
    study = dict(iter(records.groupby("study", sort=False)))
    base = study[BASE]
    violations = find_violated_bounds(records)
    return PAGE.format(
        base=STUDIES[BASE],
        real=STUDIES[REAL],
        cells=(base.test == DEFAULT).sum(),
        splits=", ".join(
            f"*{name}* {'/'.join(f'{100 * share:.0f}' for share in shares)}"
            for name, shares in NOISE.items()
        ),
        most=MAX_FALSE_POSITIVES,
        least=MIN_POWER,
        outcome=f"**It does not.** {' '.join(violations)}" if violations else "It does.",
        overview=_format_overview(base),
        by_noise=_format_crosstab(
            base, "test", "noise", lambda cells: _format_range(cells.false_positives)
        ),
        by_seeds=_format_crosstab(base, "test", "seeds", _format_path_errors_and_power, "{} seeds"),
        sharpe_cells=_format_cell_table(base[base.test == DEFAULT]),
        mean_cells=_format_cell_table(base[base.test == DEFAULT_MEAN]),
        real_overview=_format_overview(study[REAL]),
        stress=_format_crosstab(
            records[~records.study.isin([BASE, REAL])], "study", "test", _format_worst_cell
        ),
        regimes=_format_guard_table(study[REGIMES], "periods"),
        failures=_format_guard_table(study[FAILURES], "seeds"),
    )


def _format_overview(records):
    rows = [
        [
            test,
            f"{cells.false_positives.median():.1f}",
            _format_worst_cell(cells),
            f"{(cells.false_positives > MAX_FALSE_POSITIVES).sum()} of {len(cells)}",
            f"{cells.power.mean():.1f}",
        ]
        for test, cells in records.groupby("test", sort=False)
    ]
    above = f"Cells above {MAX_FALSE_POSITIVES}"
    return format_table(
        ["Test", "Median false positives", "Worst (false wins)", above, "Mean power"], rows
    )


def _format_crosstab(records, row_key, column_key, format_cell, heading="{}"):
    columns = records[column_key].unique()
    rows = [
        [name, *(format_cell(cells[cells[column_key] == column]) for column in columns)]
        for name, cells in records.groupby(row_key, sort=False)
    ]
    return format_table([row_key.capitalize(), *map(heading.format, columns)], rows)


def _format_guard_table(records, column_key):
    return _format_crosstab(
        records[records.test.isin(SETTINGS)],
        "test",
        column_key,
        _format_worst_cell,
        "{} " + column_key,
    )


def _format_cell_table(records):
    rows = [
        [
            *size,
            *(
                " / ".join(f"{rate:.1f}" for rate in cells[cells.noise == noise].false_positives)
                for noise in NOISE
            ),
            f"{cells.power.mean():.0f}",
        ]
        for size, cells in records.groupby(["periods", "seeds"])
    ]
    return format_table(["Periods", "Seeds", *NOISE, "Power"], rows)


def _format_path_errors_and_power(cells):
    return f"{cells[cells.noise == 'path'].false_positives.mean():.1f}, {cells.power.mean():.0f}"


def _format_range(rates):
    return f"{rates.min():.1f}-{rates.max():.1f}"


def _format_worst_cell(cells):
    return f"{cells.false_positives.max():.1f} ({cells.false_wins.max():.1f})"
