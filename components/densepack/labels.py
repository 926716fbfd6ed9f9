"""Class names, in the user's own terms."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from densepack import gaps
from densepack.errors import InputError

MAX_CLASSES = 1000

_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?")


def class_name(text: str, decimal: str | None = None) -> str:
    """Returns the one spelling of a label, so that `1`, `1.` and `1.0` agree; empty for none."""
    text = unicodedata.normalize("NFC", text.strip())
    if text.lower() in gaps.WORDS:
        return ""
    number = text.replace(",", ".") if decimal == "," else text
    if text.isdecimal() or not _NUMBER.fullmatch(number):
        return text
    return f"{Decimal(number).normalize() + 0:f}"


def is_number(name: str) -> bool:
    """Whether a text is a plain number."""
    return bool(_NUMBER.fullmatch(name))


def in_order(names: Iterable[str]) -> list[str]:
    """Sorts numbers by value, and words after them."""
    return sorted(names, key=lambda n: (0, float(n), n) if is_number(n) else (1, 0.0, n))


def check_count(classes: int) -> None:
    """Refuses a label with too many classes."""
    if classes > MAX_CLASSES:
        raise InputError(
            f"the label has more than {MAX_CLASSES:,} classes, which is the limit; "
            "check data.label, or set model.task: regression"
        )
