import gc
import os
import socket
import sys
import tarfile
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Each worker has a core to itself, where threads that spin while they wait only slow both down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from densepack._upstream import frames

gc.set_threshold(200_000)  # As in a run, where tracing makes millions of objects that stay alive.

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


def pytest_itemcollected(item):
    """Many tests trace and train outside a step, which would have made this room."""
    item.setup, item.runtest = frames.roomy(item.setup), frames.roomy(item.runtest)


@pytest.fixture(autouse=True, scope="session")
def loopback_only():
    """The pretrained model's hub is the one exception."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        is_the_hub = f".{host}".endswith((".huggingface.co", ".hf.co"))
        is_here = host in (None, "localhost", "127.0.0.1", "::1")
        assert is_here or is_the_hub, f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", guarded)
        yield


@pytest.fixture(autouse=True, scope="session")
def each_model_loads_once():
    """A test's steps and commands ask for the same model in turn, which takes a second to load."""
    from support.loading import remembering

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("densepack.serving.predictor.SavedModel", remembering())
        yield


@pytest.fixture(scope="module")
def small_trials():
    """Makes the trials of the calendar and of short histories smaller, and so quicker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("densepack.modeling.forecasting.calendars._TREES", 5)
        patch.setattr("densepack.modeling.forecasting.newcomers._MOST_STEPS", 1 << 11)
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


@pytest.fixture
def released(tmp_path):
    """Unpacks one folder of what a release stored, as `compatibility/make_*.py` describe them."""

    def unpacked(name):
        for archive in Path(__file__).parent.glob("compatibility/*.tar.xz"):
            with tarfile.open(archive) as tar:
                for member in tar:
                    if member.name.partition("/")[0] == name:
                        tar.extract(member, tmp_path)
        return tmp_path / name

    return unpacked
