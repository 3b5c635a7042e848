"""Every option that a message advises must exist in each command that can print the message.

A command can print the string literals of all the definitions that its function refers to,
directly or indirectly.
"""

import ast
import re
from functools import cache
from pathlib import Path

import pytest
import typer.main

import seedproof
from seedproof.cli import YAML_ONLY_COMMANDS, app

ROOT = Path(seedproof.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if "templates" not in path.parts
}
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
DASK_WORKER_OPTIONS = {"--memory-limit", "--nthreads", "--nworkers"}
UNREACHABLE_KEYS = {("data download", "decimal")}
"""`data download` shares a column reader with `data wrds-import`, but reads only dates with it."""
OWNING_COMMANDS = {
    # A report names options only if `audit` made its content, and parameter keys otherwise.
    "seedproof.reports.": "audit",
    # These parse the text that follows the option, so a command without it cannot fail in them.
    "seedproof.pipeline.config.run_settings.parse_overrides": "run",
    "seedproof.pipeline.config.run_settings._parse_override": "run",
}


def find_commands(group, prefix=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from find_commands(command, (*prefix, name))
        else:
            yield " ".join((*prefix, name)), command


COMMANDS = dict(find_commands(typer.main.get_command(app)))


@cache
def parse_module(module):
    """The module's top-level definitions by name, and the dotted target of each imported name."""
    tree = ast.parse(MODULES[module].read_text("utf-8"))
    definitions, imports = {}, {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imports |= {each.asname or each.name: (node.module, each.name) for each in node.names}
    for node in tree.body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        definitions |= {getattr(each, "name", getattr(each, "id", "")): node for each in targets}
    return definitions, imports


def resolve_name(module, name):
    """A module's name, or the `(module, name)` of a definition, or None outside the package."""
    if module not in MODULES:
        return None
    definitions, imports = parse_module(module)
    if name in definitions:
        return module, name
    if name in imports and imports[name][0] != module:
        return resolve_name(*imports[name])
    return f"{module}.{name}" if f"{module}.{name}" in MODULES else None


def walk_code(node):
    """Skips docstrings and annotations, and yields an f-string without its literal parts."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    yield node
    skipped = [getattr(node, "returns", None)]
    skipped += [node.annotation] if isinstance(node, ast.arg) else []
    skipped += (
        [n for n in node.values if isinstance(n, ast.Constant)]
        if isinstance(node, ast.JoinedStr)
        else []
    )
    for child in ast.iter_child_nodes(node):
        if child not in skipped:
            yield from walk_code(child)


@cache
def scan_definition(module, name):
    """The definitions that it refers to, its texts, and its calls that spell data settings."""
    references, texts, calls = set(), [], []
    for node in walk_code(parse_module(module)[0][name]):
        match node:
            case ast.Name(identifier):
                references.add(resolve_name(module, identifier))
            case ast.Attribute(ast.Name(identifier), attribute):
                references.add(resolve_name(resolve_name(module, identifier), attribute))
            case ast.Constant(str(text)):
                texts.append(text)
            case ast.JoinedStr(parts):
                texts.append(
                    "".join(p.value if isinstance(p, ast.Constant) else "{}" for p in parts)
                )
            case ast.Call(ast.Name("format_option" | "use_dedicated_options" as called), arguments):
                keys = [each.value if isinstance(each, ast.Constant) else "" for each in arguments]
                calls += [(called, key) for key in keys[: 1 if called == "format_option" else None]]
    return {each for each in references if isinstance(each, tuple)}, texts, calls


def find_advice(command_name):
    """Yield `(definition, command name or None, option)` for all that a command can advise."""
    command = COMMANDS[command_name]
    pending, reached = [(command.callback.__module__, command.callback.__name__)], set()
    while pending:
        if (definition := pending.pop()) not in reached:
            reached.add(definition)
            pending += scan_definition(*definition)[0]
    calls = [(each, *call) for each in reached for call in scan_definition(*each)[2]]
    dedicated = {key for _, called, key in calls if called == "use_dedicated_options"}
    for definition, _, key in calls:
        if (command_name, key) in UNREACHABLE_KEYS:
            continue
        if key in dedicated:
            yield definition, None, f"--{key.replace('_', '-')}"
        elif command_name.split()[0] not in YAML_ONLY_COMMANDS:
            yield definition, None, "--set"
    for definition in reached - {("seedproof.parsing.option_names", "format_option")}:
        for text in scan_definition(*definition)[1]:
            for match in OPTION.finditer(text):
                named = [name for name in COMMANDS if f"seedproof {name}" in text[: match.start()]]
                named += [
                    v for k, v in OWNING_COMMANDS.items() if ".".join(definition).startswith(k)
                ] * (not named)
                yield definition, max(named, key=len, default=None), match[0]


def get_options(name):
    return {option for each in COMMANDS[name].params for option in each.opts + each.secondary_opts}


@pytest.mark.parametrize("name", COMMANDS)
def test_advised_options_exist(name):
    missing = {
        (".".join(definition), option)
        for definition, named, option in find_advice(name)
        if option not in get_options(named or name) | DASK_WORKER_OPTIONS
    }
    assert not missing, "\n".join(map(str, sorted(missing)))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["audit", "prices.csv", "--baseline", "A"], "--date-order dmy"),
        (["data", "check", "prices.csv"], "--set data.date_order=dmy"),
        (["stage", "data"], "`date_order: dmy` under `data:`"),
    ],
)
def test_advice_is_spelt_for_the_running_command(arguments, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for path in ("prices.csv", "data/prices.csv"):
        Path(path).write_text("date,A,B\n01/02/2020,10,20\n02/03/2020,11,21\n03/04/2020,12,19\n")
    Path("params.yaml").write_text("data: {root: data, prices: prices.csv}\n")
    with pytest.raises(seedproof.InputError, match=re.escape(advice)):
        app(arguments, standalone_mode=False)
