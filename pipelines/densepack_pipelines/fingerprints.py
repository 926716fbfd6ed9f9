"""Hashes of what TFX's cache cannot see: the data's content, and code that is named by a path."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import sys
from dataclasses import dataclass
from pathlib import Path

import densepack
from densepack import files, versions
from densepack.errors import InputError
from densepack.reading import source
from densepack_pipelines.config import Config

_LIBRARIES = ("tfx", "tensorflow", "tensorflow-transform", "tf-keras", "pyarrow")


@dataclass(frozen=True)
class Fingerprints:
    """Each goes to the first step that it affects, and TFX's cache carries it on from there."""

    code: str
    data: str
    model: str

    @classmethod
    def of(cls, config: Config) -> "Fingerprints":
        """Reads every data file once."""
        own = _sources(Path(densepack.__file__).parent) + _sources(Path(__file__).parent)
        code = digest(files.digest(own), *map(importlib.metadata.version, _LIBRARIES))
        paths = config.data.paths.values()
        data = digest(code, *(files.digest(source.find(path)) for path in paths))
        start = config.model.warm_start
        weights = versions.digest(versions.resolve(start)) if start and start != "served" else ""
        return cls(code, data, digest(files.digest(_custom_sources(config)), weights))


def digest(*parts: str) -> str:
    """Returns one hash of several texts."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def _sources(path: Path) -> list[str]:
    found = path.rglob("*") if path.is_dir() else [path]
    return sorted(str(file) for file in found if file.suffix in (".py", ".j2"))


def _custom_sources(config: Config) -> list[str]:
    """Returns the packages that the config names, and the user's other code that they import."""
    named = {path.partition(":")[0].partition(".")[0] for path in config.model.custom_code}
    found: list[str] = []
    seen, pending = (
        {"densepack", "densepack_pipelines", *sys.stdlib_module_names} - named,
        set(named),
    )
    while pending:
        seen.add(name := pending.pop())
        spec = importlib.util.find_spec(name) if name else None
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        if not places and name in named:
            raise InputError(
                f"cannot find the module {name!r}; install it, or put it beside the config"
            )
        for place in map(Path, filter(None, places)):
            if name in named or not {"site-packages", "dist-packages"} & set(place.parts):
                sources = _sources(place)
                found += sources
                pending |= {module for file in sources for module in _imports(file)} - seen
    return sorted(found)


def _imports(file: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(Path(file).read_bytes())))
    except SyntaxError:
        return set()  # reported if and when the file is imported
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [
        n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level
    ]
    return {module.partition(".")[0] for module in modules}
