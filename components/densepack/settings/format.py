"""The settings that say how a text file is written."""

from typing import Literal

from pydantic import field_validator

from densepack.core.errors import InputError
from densepack.settings.section import Section


class Format(Section):
    """How a text file is written. What is left unset is read off the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    sheet: str | None = None  # Of a workbook.
    where: str | None = None  # These two are for a BigQuery table. This is a condition in its SQL.
    billing_project: str | None = None

    @property
    def file_format(self) -> "Format":
        """These settings alone, for a section that holds others too."""
        return Format(**{name: getattr(self, name) for name in Format.model_fields})

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        mark = given and {"tab": "\t", "\\t": "\t", "space": " "}.get(given.lower(), given)
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError("must be one ASCII character, tab or space")
        return mark

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "a".encode(given)
        except LookupError:
            raise InputError(f"{given!r} is unknown; try utf-8, utf-16 or latin-1") from None
        return given
