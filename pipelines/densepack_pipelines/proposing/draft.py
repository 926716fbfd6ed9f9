"""A config that `init` may write, and the guesses that it rests on."""

import io
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq

_REMARKS = {
    "fill": "mean | median | linear | forward | a number",
    "scale": "z_score | robust | min_max | none",
    "window": "Readings in, and readings out.",
    "refit": "Once the model has passed its gate, it learns from the newest readings too.",
    "missing": "More values that mean a gap.",
    "features": "category | number | calendar",
}


@dataclass
class Draft:
    """The sections of a config, with what the user is told of them."""

    sections: dict[str, Any]
    guesses: list[str]
    warnings: list[str] = field(default_factory=list)
    offers: list[str] = field(default_factory=list)  # Keys of `model`, to be written as comments.

    def as_yaml(self, home: Path) -> str:
        """Returns the text of a file that will lie in `home`."""
        data = self.sections["data"]
        sections = self.sections | {"data": data | {"path": _relative(data["path"], home)}}
        document = CommentedMap(sections)
        for name, section in sections.items():
            if isinstance(section, dict):
                document[name] = _with_remarks(section)
        heading = [f"# {_one_line(line)}\n" for line in (*self.guesses, *self.warnings)]
        yaml = YAML(pure=True)
        yaml.width = sys.maxsize
        text = io.StringIO()
        if self.offers:
            document.move_to_end("model")
        yaml.dump(document, text)
        text.writelines(f"  # {offer}\n" for offer in self.offers)
        return "".join([*heading, text.getvalue()])


def _with_remarks(section: dict[str, Any]) -> CommentedMap:
    """Gives each key one line."""
    lines = CommentedMap({key: _on_one_line(value) for key, value in section.items()})
    for key in lines.keys() & _REMARKS.keys():
        lines.yaml_add_eol_comment(_REMARKS[key], key, column=0)
    return lines


def _on_one_line(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    inline = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    inline.fa.set_flow_style()
    return inline


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))


def _relative(path: str, home: Path) -> str:
    relative = os.path.relpath(path, home)
    return path if "://" in path or relative.startswith("../..") else relative
