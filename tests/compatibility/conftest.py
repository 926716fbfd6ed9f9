import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """Unpacks one folder of what a release stored. The `make_*.py` scripts describe the folders."""

    def unpacked(name):
        for archive in Path(__file__).parent.glob("*.tar.xz"):
            with tarfile.open(archive) as tar:
                for member in tar:
                    if member.name.partition("/")[0] == name:
                        tar.extract(member, tmp_path)
        return tmp_path / name

    return unpacked
