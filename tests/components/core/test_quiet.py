import logging
import os

from densepack.core import quiet


def test_calls_that_overlap_restore_the_output_when_the_last_ends(capfd, tmp_path):
    first, second = quiet.everything_to(tmp_path / "log"), quiet.everything_to(os.devnull)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    os.write(1, b"chatter")
    second.__exit__(None, None, None)
    os.write(1, b"result")
    assert (capfd.readouterr().out, (tmp_path / "log").read_text()) == ("result", "chatter")
    assert logging.root.manager.disable == logging.NOTSET
