"""Fills a template, to give one page that needs nothing but itself."""

import base64
from dataclasses import dataclass, field
from typing import Any

import jinja2
from matplotlib.figure import Figure

from densepack.reporting import plots
from densepack.tasks.base import Plots

TextRows = list[list[str]]  # The first row is the header.


@dataclass
class Chapter:
    """A part of a page. Its tables and its pictures go by their titles."""

    title: str
    text: str = ""
    tables: dict[str, TextRows] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    choices: dict[str, Figure] = field(default_factory=dict)  # The reader picks one to see.


def forecasts_to_pick(pictures: Plots) -> list[Chapter]:
    """Takes the pictures of the worst series, by their names."""
    text = "The series are listed by their mean error, the largest first." * (len(pictures) > 1)
    choices = {name: plots.one_of_many(draw) for name, draw in pictures.items()}
    return [Chapter("Forecasts against readings", text, choices=choices)] if pictures else []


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
    return f"data:image/svg+xml;base64,{base64.b64encode(plots.encoded(picture, 'svg')).decode()}"
