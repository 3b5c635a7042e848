from benchmarks.speed import tables
from tests.docs.pages import PAGES


def test_benchmark_replaces_only_its_own_row_of_the_speed_page():
    page = PAGES["docs/method/speed.md"]
    rows = [line.split("`")[1] for line in page.splitlines() if line.startswith("| `")]

    def write_row(text, line):
        header = tables.drop_target_column(tables.SPEED_HEADER)
        return tables.update_table(text, header, [line], rows)

    old_line, new_line = "| `sac` | case | 2.0 |", "| `sac` | case | 5.0 |"
    before = write_row(write_row(page, "| `ddpg` | case | 3.0 |"), old_line)
    assert f"{old_line}\n| `ddpg` | case" in before
    assert write_row(before, new_line) == before.replace(old_line, new_line)
    assert f"\n{tables.LEARNING_HEADER}\n" in page
    assert "\nMeasured on one core.\n" in tables.update_host_line(page, "one core.")
