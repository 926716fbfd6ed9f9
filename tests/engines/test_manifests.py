"""The manifests, in a server-side dry run by a real Kubernetes API server."""

import json
import shutil
import subprocess
import time

import pytest

from support.processes import started
from support.tables import REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    if not all(map(shutil.which, ("etcd", "kube-apiserver", "kubectl"))):
        pytest.skip(
            "conda-forge's etcd, kubernetes-server and kubernetes-client are not on the PATH"
        )
    folder = tmp_path_factory.mktemp("kubernetes")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key"], check=True, capture_output=True)
    (folder / "tokens").write_text("made-up,admin,1,system:masters\n")
    server = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "cert-dir": folder,
        "token-auth-file": folder / "tokens",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
    }
    client = [
        "kubectl",
        "--server=https://127.0.0.1:6443",
        "--token=made-up",
        f"--cache-dir={folder}",
    ]
    client += [
        "--insecure-skip-tls-verify",
        "apply",
        "--dry-run=server",
        "--validate=strict",
        "-f-",
    ]

    def run(text):
        return subprocess.run(client, input=text, capture_output=True, text=True)

    with (
        started(["etcd", f"--data-dir={folder / 'data'}"], 2379, folder / "etcd"),
        started(
            ["kube-apiserver", *(f"--{k}={v}" for k, v in server.items())], 6443, folder / "log"
        ),
    ):
        probe = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}})
        assert any(not run(probe).returncode or time.sleep(1) for _ in range(60))
        yield run


@pytest.mark.parametrize("name", ["serve.yaml", "serving.yaml"])
def test_the_server_takes_the_manifest_and_refuses_a_misspelt_one(apply, name):
    text = (REPOSITORY / "kubeflow" / name).read_text()
    assert apply(text).stdout.count("(server dry run)") == 3
    assert "unknown field" in apply(text.replace("readinessProbe", "readyProbe")).stderr
