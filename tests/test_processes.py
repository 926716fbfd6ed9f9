"""The helper by which the engines' tests start their servers."""

import sys

import pytest

from support import processes


def test_a_server_that_dies_shows_its_log(tmp_path):
    server = processes.started(
        [sys.executable, "-c", "exit('cannot bind')"], 8199, tmp_path / "log"
    )
    with pytest.raises(AssertionError, match="cannot bind"), server:
        pass
