"""Real servers, started on the loopback of the namespace that `run.sh` makes."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest


@pytest.fixture(autouse=True, scope="session")
def loopback_only():
    """Here the namespace is the guard, because TensorFlow's client does not go through Python."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use `make test-engines`"


@contextmanager
def started(command, port, log):
    """The port must lie below the ephemeral range, from which any client may have taken it."""
    assert port < int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)) or process.poll() is not None:
                        break
                time.sleep(0.1)
            assert process.poll() is None, log.read_text()
            yield psutil.Process(process.pid)
        finally:
            with suppress(psutil.NoSuchProcess):
                for member in psutil.Process(process.pid).children(recursive=True):
                    member.kill()
            process.kill()


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """Prism as a job server, and a pool that starts a Python worker process for each job."""
    logs = tmp_path_factory.mktemp("engine")
    pool = [
        sys.executable,
        "-m",
        "apache_beam.runners.worker.worker_pool_main",
        "--service_port=8100",
    ]
    with (
        started(["prism", "-job_port=8099", "-serve_http=false"], 8099, logs / "prism"),
        started(pool, 8100, logs / "pool") as workers,
    ):
        yield SimpleNamespace(workers=workers)


@pytest.fixture(scope="session")
def bucket(tmp_path_factory):
    """An emulated `gs://bucket`. `traffic()` gives the requests since it was last called."""
    from google.cloud import storage

    folder, host = tmp_path_factory.mktemp("bucket"), "storage.googleapis.com"
    key, certificate, log = folder / "key", folder / "certificate", folder / "log"
    names = f"subjectAltName=DNS:{host},DNS:www.googleapis.com"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=emulator",
        "-addext",
        names,
    ]
    subprocess.run(
        ["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    os.environ |= {
        "STORAGE_EMULATOR_HOST": f"https://{host}",
        "CURL_CA_BUNDLE": str(certificate),
        "NO_GCE_CHECK": "true",
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "anonymous",
    }
    emulator = [
        "fake-gcs-server",
        "-backend=memory",
        "-scheme=http",
        "-host=127.0.0.1",
        "-port=4443",
    ]
    emulator += [f"-external-url=https://{host}", f"-public-host={host}"]
    relay = [sys.executable, Path(__file__).with_name("relay.py"), certificate, key]
    with (
        started(emulator, 4443, folder / "emulator"),
        started(relay, 443, log),
        log.open() as lines,
    ):

        def traffic():
            found = re.findall(r"(?m)^([A-Z]+) (\S+) (\d+) (\d+)$", lines.read())
            return [
                SimpleNamespace(method=m, url=u, down=int(d), up=int(n)) for m, u, d, n in found
            ]

        storage.Client(project=None).create_bucket("bucket")
        yield SimpleNamespace(traffic=traffic)
