import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path):
    """Unpacks one folder of what commit 8e0b1e4 stored. `make_roots.py` describes the folders."""

    def unpacked(name):
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as tar:
            for member in tar:
                if member.name.partition("/")[0] == name:
                    tar.extract(member, tmp_path)
        return tmp_path / name

    return unpacked
