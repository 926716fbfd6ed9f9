"""When two spellings of a class or a category count as one."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from densepack.core import gaps
from densepack.core.errors import InputError

MAX_CLASSES = 1000
# A whole number that was written as a float, as pandas does once a column has a blank. The
# serving graph applies this same pattern.
WHOLE_NUMBER = r"^(-?\d+)[.,]0{0,2}$"

# A vocabulary has a line for each name, so Unicode's pictures stand for what cannot be on a line.
PICTURES = {"\n": "\u240a", "\r": "\u240d", "": "\u2400"}

_LINE_BREAKS = {ord(mark): picture for mark, picture in PICTURES.items() if mark}
_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?", re.ASCII)


def class_name(text: str, decimal: str | None = None, exact: bool = False) -> str:
    """Returns the name of a label's class, or empty text if the row has no label.

    Numbers are compared by value, so that `1`, `1.` and `1.0` agree, unless `exact` is set.
    """
    text = composed(text.strip())
    if text.lower() in gaps.WORDS:
        return ""
    number = text.replace(",", ".") if decimal == "," else text
    if exact or text.isdecimal() or not is_number(number):
        return text
    return f"{Decimal(number).normalize() + 0:f}"


def composed(text: str) -> str:
    """Returns text with each accent joined to its letter, which macOS stores apart."""
    return unicodedata.normalize("NFC", text)


def category_name(text: str) -> str:
    """Returns the form in which categories and series' keys are compared."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return re.sub(WHOLE_NUMBER, r"\1", composed(text.strip().lower())).translate(_LINE_BREAKS)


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


def printable(text: str, most: int) -> str:
    """Returns at most so many of the characters that a picture can show."""
    return "".join(filter(str.isprintable, text))[:most]


def plain(name: str) -> str:
    """Returns what is left of a name without the differences that are likely to be slips."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
