"""An HTTP server that follows a root's served version."""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np
from aiohttp import web

from densepack.artifacts import versions
from densepack.artifacts.examples import Rows
from densepack.artifacts.versions import VersionRecord
from densepack.core import files, progress
from densepack.core.errors import InputError
from densepack.serving import forecast_request, rest
from densepack.serving.pushed import PushedModel
from densepack.serving.telemetry import Handler, Telemetry

MAX_BYTES = 1 << 24
_SMALL_BYTES = 1 << 15  # Handing a request this small to a thread would cost more than it saves.
UPLOAD_SECONDS = 20
HEADER_SECONDS = 5  # A connection is closed if it has sent no whole headers for so long.
_STOP_SECONDS = 5  # For the requests that are under way when the process is told to stop.
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class _Loaded:
    model: PushedModel
    name: str | None  # A version of the first release does not know its name, and answers to any.
    number: str

    @classmethod
    def of(cls, version: versions.Version) -> "_Loaded":
        predictor = (model := PushedModel(version.folder)).predictor
        # The first call optimizes the graph, which no request should have to wait for.
        row = Rows(np.ones((1, len(predictor.layout.columns)), np.float32))
        with contextlib.suppress(InputError):
            predictor.call(predictor.signatures["serving_default"], predictor.inputs(row))
        record = VersionRecord.find(version.folder)
        return cls(model, record.name if record else None, _number(version))

    def predict(self, request: Any) -> dict[str, Any]:
        return rest.answer(self.model.predictor, self.model.window, request)

    def forecast(self, request: Any) -> dict[str, Any]:
        return {"version": int(self.number)} | forecast_request.answer(self.model, request)

    def either(self, request: Any) -> dict[str, Any]:
        is_raw = isinstance(request, dict) and "readings" in request
        return (self.forecast if is_raw else self.predict)(request)


def _number(version: versions.Version) -> str:
    """A copy elsewhere has the number of its push. An export that was never pushed has 1."""
    name = version.folder.rpartition("/")[2]
    if not version.is_under_a_root and (own := version.pushed_as):
        return str(own)
    return name if name.isdecimal() else "1"


class Server:
    """Each request takes the model that is loaded when it arrives, so a swap drops none."""

    def __init__(self, path: str, name: str | None = None, log: int | None = None) -> None:
        """`log` is the file descriptor that gets a line for each request."""
        self._path, self._loaded = path, _Loaded.of(versions.resolve(path))
        # Clients know the model by one name, even if a later config changes it.
        self.name = name or self._loaded.name
        self._telemetry = Telemetry(lambda: self._loaded.number, log)

    def run(self, host: str, port: int) -> None:
        """Serves until the process is told to stop."""
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(
                f"cannot listen on {host}, port {port}: {error.strerror}; set --host or --port"
            ) from None
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        url += f"/v1/models/{quote(self.name or 'densepack')}"
        line = f"Serving version {self._loaded.number} at {url}"
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(_unless_out_of_files)
        web.run_app(
            self.application(),
            loop=loop,
            keepalive_timeout=HEADER_SECONDS,
            sock=listener,
            access_log=None,
            shutdown_timeout=_STOP_SECONDS,
            print=lambda _: progress.finished(line),
        )

    def application(self) -> web.Application:
        """Returns the web application."""
        middlewares = self._telemetry.measured, _errors_as_json
        app = web.Application(client_max_size=MAX_BYTES, middlewares=middlewares)
        # Vertex AI names a container's two routes, and may call them anything.
        for path in {os.environ.get("AIP_HEALTH_ROUTE") or "/healthz", "/healthz"}:
            app.router.add_get(path, self._healthz)
        if route := os.environ.get("AIP_PREDICT_ROUTE"):
            app.router.add_post(route, self._vertex)
        app.router.add_get("/", self._alive)
        app.router.add_get("/v1/models", self._models)
        app.router.add_get("/metrics", self._telemetry.metrics)
        for model in "/v1/models/{name:[^/:]+}", r"/v1/models/{name:[^/:]+}/versions/{version:\d+}":
            app.router.add_get(model, self._status)
            app.router.add_get(f"{model}/metadata", self._metadata)
            app.router.add_post(f"{model}:predict", self._predict)
            app.router.add_post(f"{model}:forecast", self._forecast)
        app.cleanup_ctx.append(self._following)
        return app

    def _model_for(self, request: web.Request) -> _Loaded:
        loaded, asked = self._loaded, request.match_info
        if self.name and asked["name"] not in (self.name, loaded.name):
            raise web.HTTPNotFound(text=f"no such model; this server has {self.name!r}")
        if asked.get("version", loaded.number) != loaded.number:
            raise web.HTTPNotFound(text=f"no such version; this server has {loaded.number}")
        return loaded

    async def _predict(self, request: web.Request) -> web.Response:
        return await _answered(request, self._model_for(request).predict)

    async def _forecast(self, request: web.Request) -> web.Response:
        return await _answered(request, self._model_for(request).forecast)

    async def _vertex(self, request: web.Request) -> web.Response:
        return await _answered(request, self._loaded.either)

    async def _healthz(self, _: web.Request) -> web.Response:
        """The server listens only once it has a model, and never drops one."""
        return web.json_response({"loaded": True, "version": int(self._loaded.number)})

    async def _alive(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"models": [self.name or "densepack"]})

    async def _status(self, request: web.Request) -> web.Response:
        status = {"error_code": "OK", "error_message": ""}
        entry = {"version": self._model_for(request).number, "state": "AVAILABLE", "status": status}
        for_kserve = {"name": request.match_info["name"], "ready": True}
        return web.json_response({"model_version_status": [entry]} | for_kserve)

    async def _metadata(self, request: web.Request) -> web.Response:
        loaded = self._model_for(request)
        spec = {"name": request.match_info["name"], "signature_name": "", "version": loaded.number}
        found = {"signature_def": {"signature_def": rest.signature_defs(loaded.model.predictor)}}
        if description := forecast_request.description(loaded.model):
            found["forecast"] = description
        return web.json_response({"model_spec": spec, "metadata": found})

    async def _following(self, _: web.Application) -> AsyncIterator[None]:
        task = asyncio.create_task(self._follow())
        yield
        task.cancel()

    async def _follow(self) -> None:
        told = seen = None
        while True:
            # A bucket charges for each look, and a version that failed is read whole at each try.
            costly = files.is_url(self._path) or told
            await asyncio.sleep(_POLL_SECONDS * (20 if costly else 1))
            try:
                now = await asyncio.to_thread(
                    versions.newest_folders, self._path, self._loaded.number
                )
                if now and now == seen:
                    continue
                version = await asyncio.to_thread(versions.resolve, self._path)
                if version.folder != self._loaded.model.version.folder:
                    self._loaded = await asyncio.to_thread(_Loaded.of, version)
                    progress.finished(f"Serving version {self._loaded.number}")
                told, seen = None, now
            except Exception as error:  # Whatever is wrong with a new version, the old one goes on.
                if str(error) != told:
                    progress.finished(f"Still serving version {self._loaded.number}: {error}")
                told = str(error)


def _unless_out_of_files(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """With no descriptor left, asyncio logs hundreds of tracebacks a second until one is free."""
    if getattr(context.get("exception"), "errno", None) not in (errno.EMFILE, errno.ENFILE):
        loop.default_exception_handler(context)


async def _answered(request: web.Request, answer: Callable[[Any], Any]) -> web.Response:
    body = await asyncio.wait_for(request.read(), UPLOAD_SECONDS)

    def reply() -> web.Response:
        return web.json_response(answer(rest.parsed(body)))

    return reply() if len(body) <= _SMALL_BYTES else await asyncio.to_thread(reply)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        status = 413 if isinstance(error, rest.TooLarge) else 400
        return web.json_response({"error": str(error)}, status=status)
    except TimeoutError:
        message = f"the body took more than {UPLOAD_SECONDS} seconds, which is the limit"
        (reply := web.json_response({"error": message}, status=408)).force_close()
        return reply
    except web.RequestPayloadError:
        return web.json_response({"error": "the body cannot be decoded"}, status=400)
    except web.HTTPRequestEntityTooLarge:
        message = f"the body is larger than {MAX_BYTES:,} bytes, which is the limit"
        return web.json_response({"error": message}, status=413)
    except web.HTTPException as error:
        return web.json_response({"error": error.text}, status=error.status)
