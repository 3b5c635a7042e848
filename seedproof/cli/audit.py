"""`seedproof audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()


def _make_import_option(
    text: str, metavar: str | None = None, default: str = "inferred", *names: str
) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar, show_default=default, rich_help_panel="Input files"
    )


def _make_statistics_option(text: str, default: str) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel="Statistics")


@app.command(epilog="Example: seedproof audit ppo_seed*.csv spy.csv --baseline spy")
def audit(
    context: typer.Context,
    results: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Returns, account values, weights or scores; also NAME=FILE."
        ),
    ],
    baseline: Annotated[str, typer.Option(metavar="NAME", help="The agent to compare with.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The result directory.")] = Path("audit"),
    configurations_tried: Annotated[
        int | None,
        _make_statistics_option(
            "The number of configurations tried, reported or not.", "the agent count"
        ),
    ] = None,
    margin: Annotated[
        float | None,
        _make_statistics_option("A Sharpe ratio difference too small to matter.", "none"),
    ] = None,
    alpha: Annotated[
        float | None,
        _make_statistics_option("The accepted probability of any false verdict.", "0.05"),
    ] = None,
    risk_free: Annotated[
        float | None,
        _make_statistics_option(
            "The annual risk-free rate: 0.05 is 5%.", "verdicts hold from 0 to 6%"
        ),
    ] = None,
    guard: Annotated[
        str | None,
        _make_statistics_option(
            "How intervals are widened: adaptive, cautious or fixed.", "adaptive"
        ),
    ] = None,
    values: Annotated[
        list[str] | None,
        _make_import_option(
            "returns, percent, bps, log, gross, cumulative or levels.", "[NAME=]KIND"
        ),
    ] = None,
    periods_per_year: Annotated[
        float | None, _make_import_option("The annualisation factor, such as 252.")
    ] = None,
    drop_gaps: Annotated[
        bool, _make_import_option("Drop the dates on which any run has no return.", None, "off")
    ] = False,
    shift: Annotated[
        list[str] | None, _make_import_option("Move an agent's dates by N bars.", "NAME=N", "none")
    ] = None,
    flat_start: Annotated[
        str | None, _make_import_option("What leading zero returns are: warmup or cash.")
    ] = None,
    common_window: Annotated[
        bool, _make_import_option("Cut every run to the dates that all cover.", None, "off")
    ] = False,
    score_step: Annotated[
        str | None,
        _make_import_option(
            "Score learning curves at this step, or each at its end with last.",
            "STEP",
            "the shortest budget",
        ),
    ] = None,
    price_index: Annotated[
        list[str] | None, _make_import_option("A series that omits dividends.", "NAME")
    ] = None,
    total_return: Annotated[
        list[str] | None, _make_import_option("A series that includes dividends.", "NAME")
    ] = None,
    numbered: Annotated[
        str | None, _make_import_option("What a_7 and a_42 are: seeds or agents.")
    ] = None,
    deterministic: Annotated[
        list[str] | None, _make_import_option("An agent without seeds.", "NAME", "the baseline")
    ] = None,
    agent_column: Annotated[
        str | None, _make_import_option("The column of agent names.", "NAME")
    ] = None,
    metric: Annotated[str | None, _make_import_option("The column of results.", "NAME")] = None,
    value_column: Annotated[
        list[str] | None,
        _make_import_option("As --metric, for dated files with different headers.", "NAME"),
    ] = None,
    date_column: Annotated[
        list[str] | None, _make_import_option("The column of dates.", "NAME")
    ] = None,
    deposit_column: Annotated[
        list[str] | None, _make_import_option("A column of deposits.", "NAME")
    ] = None,
    withdrawal_column: Annotated[
        list[str] | None, _make_import_option("A column of withdrawals.", "NAME")
    ] = None,
    accept_move: Annotated[
        list[str] | None,
        _make_import_option(
            "A real move that resembles a data error; or all.", "NAME=DATE", "none"
        ),
    ] = None,
    prices: Annotated[
        Path | None,
        _make_import_option("Adjusted closes at which to trade weights.", "FILE", "none"),
    ] = None,
    weights_dated: Annotated[
        str | None,
        _make_import_option(
            "Whether weights are dated at the start or end of their period.", None, "none"
        ),
    ] = None,
    cost: Annotated[
        float | None,
        _make_import_option("The cost of trading weights: 0.001 is 10 bp.", None, "0.001"),
    ] = None,
    date_order: Annotated[
        str | None, _make_import_option("The order of date fields: dmy, mdy or ymd.")
    ] = None,
    decimal: Annotated[str | None, _make_import_option("The decimal mark.")] = None,
    encoding: Annotated[
        str | None, _make_import_option("The encoding of text files, such as gbk.", None, "utf-8")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        _make_import_option(
            "Change how --prices is read, e.g. data.timezone=Asia/Tokyo.",
            "data.KEY=VALUE",
            "none",
            "--set",
        ),
    ] = None,
) -> None:
    """Test whether agents in your own result files outperform a baseline."""
    from seedproof import auditing

    options = {key: value for key, value in context.params.items() if value not in (None, ())}
    print(auditing.audit(**options), f"\nReport: {out / 'report.html'}", sep="\n")
