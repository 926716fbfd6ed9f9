"""The name of a type means one thing, wherever in the source it stands."""

import ast
import re
from collections import Counter

from support.tables import REPOSITORY


def types_in(path):
    for node in ast.parse(path.read_text()).body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        name = getattr(target, "id", "") if target else getattr(node, "name", "")
        if re.match(r"[A-Z]+[a-z]", name):
            yield name


def test_no_two_modules_define_a_type_of_the_same_name():
    paths = [p for top in ("components", "pipelines") for p in (REPOSITORY / top).rglob("*.py")]
    counts = Counter(name for path in paths for name in set(types_in(path)))
    # A section is named after its key in the config, and `densepack.Model` is public.
    assert {name: count for name, count in counts.items() if count > 1} == {"Model": 2}
