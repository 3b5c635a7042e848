"""The source files of an external agent, found by parsing its imports without running them."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import packages_distributions, version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from seedproof.errors import InputError
from seedproof.pipeline.external_agents.settings import ExternalAgent

SITE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
"""Names of the directories that hold installed libraries."""


class AgentSources(NamedTuple):
    modules: dict[str, Path]
    """The agent's own package, and whatever it imports that is not an installed library."""
    depends: dict[str, Path]
    libraries: set[str]
    """The installed packages that those modules import."""

    def list_files(self) -> list[Path]:
        return sorted({*self.modules.values(), *self.depends.values()})

    def compute_fingerprint(self) -> dict[str, Any]:
        """Compute hashes and versions that are independent of file locations and line endings."""
        code = {n: path.read_bytes().replace(b"\r\n", b"\n") for n, path in self.modules.items()}
        content = code | {name: path.read_bytes() for name, path in self.depends.items()}
        packages = {
            distribution
            for name in self.libraries
            for distribution in _get_distributions().get(name, [])
        }
        return {
            "sha256": {name: hashlib.sha256(content[name]).hexdigest() for name in sorted(content)},
            "versions": {name: version(name) for name in sorted(packages)},
        }


def get_search_path(agent: ExternalAgent) -> list[str]:
    return list(dict.fromkeys([str(agent.folder.resolve()), str(Path.cwd())]))


def find_agent_directory(agent: ExternalAgent) -> Path:
    """Find the directory of the agent's module: its `folder`, or else the working directory."""
    top = agent.module.partition(".")[0]
    matches = (path for path in get_search_path(agent) if PathFinder.find_spec(top, [path]))
    return Path(next(matches, agent.folder))


def find_sources(agent: ExternalAgent) -> AgentSources:
    invalidate_caches()
    path, agent_package = [*get_search_path(agent), *sys.path], agent.module.partition(".")[0]
    if agent_package == "__main__" or agent_package in sys.stdlib_module_names:
        raise InputError(
            f"{agent.use}: '{agent_package}' is one of Python's own modules. Rename yours."
        )
    if _find_module_spec(agent.module, path) is None:
        raise InputError(
            f"{agent.use}: there is no module '{agent.module}' in "
            f"{' or '.join(get_search_path(agent))}, and none is installed"
        )
    sources = AgentSources({}, {}, set())
    pending, seen = [agent.module], {"", "seedproof", "__main__"}
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in seen or top in sys.stdlib_module_names or top == "seedproof":
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        spec = _find_module_spec(name, path)
        if spec is None or spec.origin is None or not spec.has_location:
            continue
        file = Path(spec.origin)
        if top != agent_package and SITE_DIRECTORY_NAMES.intersection(file.parts):
            sources.libraries.add(top)
        else:
            sources.modules[name] = file
            pending += _iter_imports(
                file, name if file.stem == "__init__" else name.rpartition(".")[0]
            )
    for name in agent.depends:
        sources.depends[name] = find_agent_directory(agent) / name
        if not sources.depends[name].is_file():
            raise InputError(f"depends: {sources.depends[name]} is not a file")
    return sources


def _find_module_spec(name: str, path: list[str]) -> ModuleSpec | None:
    """Find a module as the import system does, but without importing its parent packages."""
    top, *rest = name.split(".")
    finders = (finder.find_spec(top, None) for finder in sys.meta_path if finder is not PathFinder)
    spec = PathFinder.find_spec(top, path) or next(filter(None, finders), None)
    for part in rest:
        locations = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(locations)) if locations else None
    return spec


def _iter_imports(file: Path, package: str) -> Iterator[str]:
    """Yield every imported name that may be a module, including imports inside functions."""
    # A file that does not parse is reported when it is imported, with the user's traceback.
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module, names, level):
                    with suppress(ImportError):
                        base = resolve_name("." * level + (module or ""), package)
                        yield from (f"{base}.{alias.name}" for alias in names)
                case ast.Call(function, [ast.Constant(str(name)), *_]):
                    if ast.unparse(function).endswith("import_module"):
                        yield package + name if name.startswith(".") else name


_get_distributions = cache(packages_distributions)
