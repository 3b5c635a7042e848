"""A gate's result for a terminal, a pull request and a CI system's test page."""

from xml.etree import ElementTree

from seedproof.gating.decision import AgentResult, GateResult
from seedproof.reports.escaping import escape_markdown
from seedproof.reports.formatting import (
    format_confidence_level,
    format_count,
    format_list,
    format_number,
    format_range,
    format_signed,
    replace_control_characters,
)
from seedproof.stats.noninferiority import ALPHA

INTERVAL_LABEL = f"{format_confidence_level(2 * ALPHA)} interval"


def as_text(result: GateResult) -> str:
    """Format `result` for a terminal: one line for each agent, then the verdict."""
    # A line that begins with a user's name could be taken for a CI runner's ::command.
    agents = [
        f"{agent.test.verdict:<12}{name}: {_format_agent_result(agent)}"
        for name, agent in result.agents.items()
    ]
    lines = [*agents, *result.obstacles, *(f"Note: {note}" for note in result.notes)]
    return "".join(
        f"{replace_control_characters(line)}\n" for line in [*lines, "", _format_headline(result)]
    )


def as_markdown(result: GateResult) -> str:
    """Format `result` as a Markdown table for a pull request."""
    header = ["Agent", "Verdict", "Seeds", "Old Sharpe", "New Sharpe", f"Change ({INTERVAL_LABEL})"]
    rows = [_format_row(name, agent) for name, agent in result.agents.items()]
    table = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    parts = [
        f"### seedproof gate: {result.verdict}",
        escape_markdown(_format_headline(result)),
        "\n".join(table if rows else []),
        "\n".join(f"- {escape_markdown(line)}" for line in (*result.obstacles, *result.notes)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_junit(result: GateResult) -> str:
    """Format `result` as JUnit XML: a regression is a failure, and "cannot tell" an error."""
    cases: list[tuple[str, str, str]] = [
        (name, a.test.verdict, _format_agent_result(a)) for name, a in result.agents.items()
    ]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="seedproof gate")
    for name, verdict, text in cases or [("runs", result.verdict, " ".join(result.obstacles))]:
        case = ElementTree.SubElement(
            suite, "testcase", classname="gate", name=replace_control_characters(name)
        )
        if verdict != "pass":
            tag = "failure" if verdict == "regression" else "error"
            ElementTree.SubElement(
                case, tag, type=verdict, message=replace_control_characters(f"{verdict}: {text}")
            )
        ElementTree.SubElement(case, "system-out").text = replace_control_characters(text)
    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
        suite.set(total, str(len(suite.findall(f".//{tag}"))))
    ElementTree.SubElement(suite, "system-out").text = as_text(result)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _format_headline(result: GateResult) -> str:
    names = format_list(
        [name for name, a in result.agents.items() if a.test.verdict == result.verdict]
    )
    drop = f"{result.margin:g} or more in validation Sharpe"
    advice = (
        f"Run both the old and the new code with {format_count(result.seeds_needed or 0, 'seed')}."
    )
    if any(agent.depends_on_rate for agent in result.agents.values()):
        advice = "State the rate for both results, with `seedproof audit --risk-free`."
    return {
        "pass": f"Pass: no agent lost {drop}.",
        "regression": f"Regression: {names} lost {drop}.",
        "cannot tell": f"Cannot tell whether {names} lost {drop}. {advice}",
        "incomparable": "Incomparable. If the difference is intended, save a new baseline.",
    }[result.verdict]


def _format_row(name: str, agent: AgentResult) -> list[str]:
    scores = [format_number(agent.old), format_number(agent.new), _format_change(agent)]
    return [escape_markdown(name), agent.test.verdict, str(agent.seeds or "none"), *scores]


def _format_change(agent: AgentResult) -> str:
    test = agent.test
    if test.identical:
        return "identical"
    return format_signed(test.estimate) + (
        f" ({format_range(test.interval)})" if test.interval else ""
    )


def _format_agent_result(agent: AgentResult) -> str:
    runs = format_count(agent.seeds, "seed") if agent.seeds else "deterministic"
    scores = f"{format_number(agent.old)} to {format_number(agent.new)}"
    text = f"Sharpe {scores}, {_format_change(agent)}, {runs}"
    return text + (f"; needs {agent.test.seeds_needed:,}" if agent.test.seeds_needed else "")
