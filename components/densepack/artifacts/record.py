"""The base of the JSON files. Later releases may add keys to them, and must keep the old ones."""

from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from densepack.core import files
from densepack.core.errors import InputError

_R = TypeVar("_R", bound="Record")


class Record(BaseModel):
    """A JSON file that has a fixed name inside a folder."""

    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)

    file_name: ClassVar[str]

    @classmethod
    def read(cls: type[_R], folder: str) -> _R:
        """Reads the file in a folder."""
        path = files.join(folder, cls.file_name)
        try:
            return cls.model_validate_json(files.read(path))
        except (ValidationError, FileNotFoundError):
            raise InputError(f"{path} is absent or damaged, or is from a later densepack") from None

    @classmethod
    def find(cls: type[_R], folder: str) -> _R | None:
        """Reads the file if the folder has one."""
        return cls.read(folder) if files.exists(files.join(folder, cls.file_name)) else None

    def write(self, folder: str) -> None:
        """Replaces the file in a folder."""
        files.write(files.join(folder, self.file_name), self.model_dump_json(indent=1))
