"""One worker: it loads the copy, then routes requests and turns failures into replies."""

import asyncio
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from time import perf_counter
from typing import Any

from granian.rsgi import RSGIProtocolError

from copylift.errors import InputError, NotReadyError
from copylift.store.database import is_outage
from copylift.store.workspace import open_workspace
from copylift_services.api import copy, events, flags, health, images, site
from copylift_services.api.http import FAILURES, OPEN, Refusal, Reply, Request, wrong_method
from copylift_services.api.metrics import Metrics
from copylift_services.api.server import Launch
from copylift_services.api.service import RETRY_SECONDS, Service

Handler = Callable[[Service, Request], Awaitable[Reply]]
Route = tuple[str, dict[str, Handler]]

SHARE_SECONDS = 0.5
SWITCH_SECONDS = 0.0005  # for which a background thread may keep requests waiting

_PATHS: dict[str, Route] = {
    "/v1/copy": ("copy", {"GET": copy.get_copy, "POST": copy.post_copy}),
    "/v1/events": ("events", {"POST": events.post_events}),
    **dict.fromkeys(events.SEGMENT_PATHS, ("segment", {"POST": events.post_segment})),
    flags.OFREP: ("ofrep", {"POST": flags.evaluate}),
    "/healthz": ("health", {"GET": health.get_health, "HEAD": health.get_health}),
    "/readyz": ("health", {"GET": health.get_readiness, "HEAD": health.get_readiness}),
    "/metrics": ("metrics", {"GET": health.get_metrics}),
}
_PREFIXES: dict[str, Route] = {
    flags.FEATURES: ("features", {"GET": flags.get_features}),
    images.PREFIX: ("images", {"GET": images.get, "HEAD": images.get}),
    f"{flags.OFREP}/": _PATHS[flags.OFREP],
}
_SITE: Route = ("other", {})

_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._stack = ExitStack()
        sys.setswitchinterval(SWITCH_SECONDS)
        self._service = self._load()
        gc.freeze()  # or each full collection would walk the shelves

    def _load(self) -> Service:
        """It takes no request until this ends, so the others answer while it waits for the database."""
        launch = self._launch
        while True:
            self._end_if_orphaned()
            try:
                with ExitStack() as stack:
                    workspace = stack.enter_context(open_workspace(launch.settings))
                    service = Service(workspace, Metrics(launch.folder), launch.site)
                    self._stack = stack.pop_all()
                    return service
            except Exception as error:
                if not is_outage(error):
                    raise
                _log.error("Waiting for the database")
                time.sleep(RETRY_SECONDS)

    def _end_if_orphaned(self) -> None:
        if os.getppid() != self._launch.supervisor:
            os.kill(os.getpid(), signal.SIGTERM)

    def __rsgi_init__(self, *_: Any) -> None:
        service = self._service
        service.start(asyncio.get_event_loop())
        service.repeat("supervisor", self._end_if_orphaned, SHARE_SECONDS)
        service.repeat("metrics", service.metrics.share, SHARE_SECONDS)
        _log.info("Ready", extra={"fields": {"products": len(service.storefront)}})

    def __rsgi_del__(self, *_: Any) -> None:
        self._service.stop()
        self._stack.close()

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        began, request = perf_counter(), Request(scope, protocol)
        route, handlers = _PATHS.get(request.path) or _by_prefix(request.path)
        try:
            if handler := handlers.get(request.method):
                reply = await handler(self._service, request)
            else:
                reply = await self._otherwise(request, handlers)
        except FAILURES as error:
            reply = refusal_for(error, route).reply()
        try:
            protocol.write_bytes(reply.status, reply.headers, reply.body)
        except RSGIProtocolError:
            return
        seconds = perf_counter() - began
        self._service.metrics.count_request(route, reply.status, seconds)
        if self._launch.access_log:
            fields = {"method": request.method, "route": route, "status": reply.status, "seconds": seconds}
            _log.info("Request", extra={"fields": fields})

    async def _otherwise(self, request: Request, handlers: dict[str, Handler]) -> Reply:
        if not handlers:
            return await site.respond(self._service, request)
        if request.method != "OPTIONS":
            return wrong_method(*handlers)
        # A preflight has no key, so the request that follows is the one judged.
        allowed = [
            ("access-control-allow-methods", ", ".join(handlers)),
            ("access-control-allow-headers", request.headers.get("access-control-request-headers", "*")),
        ]
        return Reply(204, b"", [OPEN, *allowed, ("access-control-max-age", "86400")])


def _by_prefix(path: str) -> Route:
    return next((route for prefix, route in _PREFIXES.items() if path.startswith(prefix)), _SITE)


def refusal_for(error: BaseException, route: str) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if is_outage(error):
        return Refusal(503, "unavailable", "The database is not answering. Try again shortly.")
    if isinstance(error, InputError):
        return Refusal(400, "invalid_request", str(error))
    if isinstance(error, NotReadyError):
        return Refusal(409, "not_ready", str(error))
    _log.error("Unexpected failure", exc_info=error, extra={"fields": {"route": route}})
    return Refusal(500, "internal", "The server failed. Its log says where.")
