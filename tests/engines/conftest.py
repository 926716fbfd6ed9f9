"""Real servers, started on the loopback of the namespace that `run.sh` makes."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from support.processes import started


@pytest.fixture(autouse=True, scope="session")
def loopback_only():
    """Here the namespace is the guard, because TensorFlow's client does not go through Python."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use `make test-engines`"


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
    # Without this file, Beam looks for credentials for 40 seconds in each process.
    made_up = dict.fromkeys(["client_id", "client_secret", "refresh_token", "token"], "anonymous")
    made_up |= {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"}
    (credentials := folder / "credentials.json").write_text(json.dumps(made_up))
    os.environ |= {
        "STORAGE_EMULATOR_HOST": f"https://{host}",
        "CURL_CA_BUNDLE": str(certificate),
        "GOOGLE_APPLICATION_CREDENTIALS": str(credentials),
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

        def fail(share):
            requests.get(f"https://{host}/faults/{share}")

        storage.Client(project=None).create_bucket("bucket")
        yield SimpleNamespace(traffic=traffic, fail=fail, log=log)
