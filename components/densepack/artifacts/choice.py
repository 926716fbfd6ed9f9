"""`choice.json`: which forecaster was chosen, so that a refit can fit that same one again."""

from typing import ClassVar

from pydantic import BaseModel

from densepack.artifacts.record import Record

Options = dict[str, bool | int | float | str | None]


class Ingredient(BaseModel):
    """One forecaster of a blend."""

    kind: str  # The name of its class.
    share: float
    share_of_totals: float | None = None  # If those have a blend of their own.
    options: Options  # What the validation windows decided.


class Choice(Record):
    """All that was decided by comparing on the validation windows."""

    file_name: ClassVar[str] = "assets.extra/choice.json"

    parts: list[Ingredient]
    is_short: bool
    hidden: list[str] = []  # The parts of the calendar that did not help.
    pretrained: float = 0  # That model's share. The parts divide the rest.
