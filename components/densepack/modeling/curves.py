"""The learning curves that the Trainer leaves for the report."""

from pydantic import BaseModel

FILE_NAME = "curves.json"


class Curves(BaseModel):
    """Errors against one axis."""

    x_label: str
    y_label: str
    x: list[float]
    lines: dict[str, list[float]]
    log_x: bool = False
