"""Hashes of code. TFX's cache sees only the name of a function, and not what the function does."""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from densepack.core import files
from densepack.core.errors import InputError

_LIBRARIES = (
    "apache-beam",
    "keras-tuner",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "tensorflow",
    "tensorflow-data-validation",
    "tensorflow-model-analysis",
    "tensorflow-transform",
    "tf-keras",
    "tfx",
    "tfx-bsl",
)
_hashes: dict[str, str] = {}  # Of each of the user's packages, when it was last looked at.


def digest(*parts: str) -> str:
    """Returns one hash of several texts."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@functools.cache
def product() -> str:
    """Returns a hash of densepack's source, and of the versions of the libraries that compute."""
    source = files.digest(_sources(Path(__file__).parents[1]))
    return digest(source, *map(importlib.metadata.version, _LIBRARIES))


def own_code(import_paths: Iterable[str]) -> str:
    """Returns a hash of the named packages, and of the user's other modules that they import.

    Those that have been edited since the last call are unloaded. Otherwise a notebook would train
    the old code, and the cache would keep the result under the new hash.
    """
    named = {path.partition(":")[0].partition(".")[0] for path in import_paths}
    if "__main__" in named:
        raise InputError("a model or a loss of your own must be in a module, and not in __main__")
    seen = {"densepack", "densepack_pipelines", *sys.stdlib_module_names} - named
    found, imported, pending = dict[str, list[str]](), dict[str, set[str]](), set(named)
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
                found.setdefault(name, []).extend(sources)
                imported.setdefault(name, set()).update(*map(_imports, sources))
                pending |= imported[name] - seen
    hashes = {name: files.digest(sources) for name, sources in sorted(found.items())}
    _unload({name for name, new in hashes.items() if _hashes.get(name, new) != new}, imported)
    _hashes.update(hashes)
    return digest(*hashes.values())


def _unload(edited: set[str], imported: dict[str, set[str]]) -> None:
    """Unloads some packages and, because they hold the old code too, all that import them."""
    while more := {name for name, used in imported.items() if used & edited} - edited:
        edited = edited | more
    for module in [module for module in sys.modules if module.partition(".")[0] in edited]:
        del sys.modules[module]


def _sources(path: Path) -> list[str]:
    found = path.rglob("*") if path.is_dir() else [path]
    return sorted(str(file) for file in found if file.suffix in (".py", ".j2"))


def _imports(file: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(files.read(file))))
    except SyntaxError:
        return set()  # The error is reported if the file is ever imported.
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [
        n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level
    ]
    return {module.partition(".")[0] for module in modules}
