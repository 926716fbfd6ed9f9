import os
import socket
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Hypothesis also draws the constants of whichever of the project's modules have been imported, so
# a test's examples would depend on the tests before it, and on every edit of the source.
providers._get_local_constants = lambda: providers._local_constants

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def loopback_only():
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host in (None, "localhost", "127.0.0.1", "::1"), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded)
        yield


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command in this process, which spares loading TFX each time."""
    from densepack_pipelines.cli import app
    from support.commands import Result

    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            app(list(map(str, arguments)), prog_name="densepack")
        return Result(ending.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def in_process_beam():
    """Keeps stock components from downloading Prism, which is Beam's default runner."""
    from densepack._upstream.releases import default_runner_in_process

    with default_runner_in_process():
        yield


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    from support.snapshots import Snapshot

    return Snapshot(tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="days.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
