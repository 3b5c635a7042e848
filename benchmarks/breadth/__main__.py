"""Print the tables: python -m benchmarks.breadth [WORDS...]"""

import argparse
import tempfile
import time
from contextlib import chdir

from benchmarks.breadth import commands, markets, statistics
from seedproof.pipeline.execution.devices import enable_determinism

WARM_UP_SIZES = {markets: (5, 400), statistics: (3, 260)}
"""An untimed call of this size triggers the imports, whose cost the command table shows."""


def measure_cpu_seconds(row, case):
    function, arguments, keywords = row(case)
    start = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - start


def measure_functions(module, names):
    first, *cases = (module.Case(*size) for size in [WARM_UP_SIZES[module], *module.SIZES.values()])
    for name in names:
        measure_cpu_seconds(module.ROWS[name], first)
        yield (
            name,
            *(f"{1000 * measure_cpu_seconds(module.ROWS[name], case):,.0f}" for case in cases),
        )


def measure_commands(names):
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for name in names:
            cpu, peak = commands.ROWS[name]()
            yield name, f"{cpu:.1f}", f"{peak:,.0f}"


def print_table(header, lines):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for line in lines:
        print(f"| {' | '.join(line)} |", flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Time commands and functions on one core.")
    parser.add_argument("words", nargs="*", help="only the rows whose name contains one of these")
    words = parser.parse_args(arguments).words or [""]
    selected = {
        module: [name for name in module.ROWS if any(word in name for word in words)]
        for module in (commands, markets, statistics)
    }
    if not any(selected.values()):
        parser.error("no row name contains any of: " + ", ".join(words))
    if selected[commands]:
        print_table(["Command", "CPU s", "Peak MB"], measure_commands(selected[commands]))
    with enable_determinism():
        for module in (markets, statistics):
            if selected[module]:
                print_table(["CPU ms", *module.SIZES], measure_functions(module, selected[module]))


if __name__ == "__main__":
    main()
