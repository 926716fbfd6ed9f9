"""The identity of a series: one text, which no other series has."""

from collections.abc import Sequence

from densepack.core import spelling

Key = tuple[str, ...]  # A series' cells in the columns of `data.series.key` and `static`.
ALL = "(all)"  # A total's cell in a column that is summed over.


def identity(key: Sequence[str]) -> str:
    """Returns the text by which a series is known, however its key is spelt."""
    return joined(compared_parts(key))


def compared_parts(key: Sequence[str]) -> Key:
    """Returns the parts of a key, in the form in which they are compared and sorted."""
    return tuple(map(spelling.category_name, key))


def joined(parts: Sequence[str]) -> str:
    """Returns a name such as `north/flow`. Among several parts, one with a slash is quoted."""
    return "/".join(map(_quoted, parts) if parts[1:] else parts)


def _quoted(part: str) -> str:
    is_plain = "/" not in part and not part.startswith('"')
    return part if is_plain else '"' + part.replace('"', '""') + '"'
