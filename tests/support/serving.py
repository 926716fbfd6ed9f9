"""`densepack serve` as a process on loopback, and a client for it."""

import json
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from support.commands import DENSEPACK

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def running(model):
    return started(str(model), "--port", "0")


@contextmanager
def started(*arguments):
    """Yields the model's URL."""
    command = [*DENSEPACK, "serve", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
            process.wait(15)


def ask(url, body=None):
    """Returns the status and the JSON of the reply."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    try:
        with DIRECT.open(url, content) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as reply:
        return reply.code, json.load(reply)
