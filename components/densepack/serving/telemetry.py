"""What the server tells of its requests: Prometheus's metrics, and a log with no readings."""

import json
import os
import queue
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

import prometheus_client as prometheus
from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_PROBES = ("healthz", "metrics")  # They come every few seconds, and are not logged.
_MOST_WAITING = 10_000


class Telemetry:
    """Requests are told apart by the name of their handler, so no client can add a label."""

    def __init__(self, version: Callable[[], str], log: int | None) -> None:
        """Takes the served version's number, and the file descriptor of the log."""
        self._version, self._registry = version, (registry := prometheus.CollectorRegistry())
        self._requests = prometheus.Counter(
            "densepack_requests", "Requests answered.", ["call", "status"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "densepack_request_seconds", "The time to answer.", ["call"], registry=registry
        )
        served = prometheus.Gauge("densepack_version", "The served version.", registry=registry)
        served.set_function(lambda: int(version()))
        # A reader that falls behind loses lines, and holds up no request.
        self._lines: queue.Queue[str] = queue.Queue(_MOST_WAITING)
        self._log = log
        if log is not None:
            threading.Thread(target=self._write, args=[log], daemon=True).start()

    async def metrics(self, _: web.Request) -> web.Response:
        """Answers a scrape."""
        headers = {"Content-Type": prometheus.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus.generate_latest(self._registry), headers=headers)

    @web.middleware
    async def measured(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The outermost middleware."""
        start, status, found = time.perf_counter(), 500, request.match_info
        call = "unknown" if found.http_exception else found.handler.__name__.strip("_")
        try:
            status = (reply := await handler(request)).status
            return reply
        finally:
            self._requests.labels(call, status).inc()
            self._seconds.labels(call).observe(seconds := time.perf_counter() - start)
            if self._log is not None and call not in _PROBES:
                line = {
                    "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                    "call": call,
                    "status": status,
                    "version": self._version(),
                    "bytes": request.content_length or 0,
                    "seconds": round(seconds, 4),
                }
                with suppress(queue.Full):
                    self._lines.put_nowait(json.dumps(line) + "\n")

    def _write(self, descriptor: int) -> None:
        with suppress(OSError):
            while True:
                os.write(descriptor, self._lines.get().encode())
