"""Fills a template, to give one page that needs nothing but itself."""

import base64
import io
from dataclasses import dataclass, field
from typing import Any

import jinja2
from matplotlib.figure import Figure

TextRows = list[list[str]]  # The first row is the header.


@dataclass
class Chapter:
    """A part of a page. Its tables and its pictures go by their titles."""

    title: str
    text: str = ""
    tables: dict[str, TextRows] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)


def fill(template: str, lists: dict[str, list[str]], chapters: list[Chapter], **more: Any) -> str:
    """All text is escaped, and pictures cannot run a script."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_url"] = _data_url
    return environment.get_template(template).render(lists=lists, chapters=chapters, **more)


def _data_url(picture: Figure) -> str:
    buffer = io.BytesIO()
    picture.savefig(buffer, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
