"""The resolved `study` section as YAML, with a list of its runs."""

from textwrap import wrap

from seedproof.pipeline.config.serialization import format_section_lines
from seedproof.studies.plan import StudyPlan


def format_plan(plan: StudyPlan) -> str:
    names = ", ".join([*plan.runs, *plan.settings.tuning])
    runs = wrap(f"Its runs: {names}", 98, break_on_hyphens=False, break_long_words=False)
    lines = [*format_section_lines(plan.settings, "  "), *(f"# {line}" for line in runs)]
    return "\n".join(["study:  # What `seedproof study` runs besides the above.", *lines]) + "\n"
