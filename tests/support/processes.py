"""Starts a real server on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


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
