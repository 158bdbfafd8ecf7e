"""Passing a request from a worker to the management process."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote

from copylift_services.api.http import Refusal, Reply, Request

ACTOR_HEADER = "x-copylift-actor"
MOST_WAITING = 8  # for each worker
LONGEST_SECONDS = 900
MOST_BYTES = 8 << 20
_PASSED_BACK = ("content-type", "allow", "retry-after")
_PRIVATE = [("cache-control", "no-store"), ("x-content-type-options", "nosniff")]


class Forwarder:
    """Its threads only wait on a socket, and are its own, so they keep nothing else waiting."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MOST_WAITING, "forwarding")
        self._waiting = 0

    async def forward(self, address: str, request: Request, actor: str | None = None) -> Reply:
        body = await request.body(MOST_BYTES) if actor else b""
        if self._waiting >= MOST_WAITING:
            raise Refusal(503, "overloaded", "Too many management requests are under way. Try again soon.")
        target = f"{quote(request.path, errors='replace')}?{quote(request.query, '%&=+', errors='replace')}"
        headers = {"content-type": "application/json"} | ({ACTOR_HEADER: quote(actor)} if actor else {})
        exchange = self._threads.submit(_exchange, address, request.method, target, body, headers)
        self._waiting += 1
        waited = asyncio.wrap_future(exchange)
        waited.add_done_callback(self._release)
        # A client that hangs up does not free the thread.
        if reply := await asyncio.shield(waited):
            return reply
        raise Refusal(503, "unavailable", "The management process ended before it answered. Try again.")

    def _release(self, _: object) -> None:
        self._waiting -= 1


def _exchange(address: str, method: str, target: str, body: bytes, headers: dict[str, str]) -> Reply | None:
    with closing(HTTPConnection("management")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(LONGEST_SECONDS)
        try:
            connection.sock.connect(address)
            connection.request(method, target, body, headers)
            answer = connection.getresponse()
            passed = [(name, value) for name, value in answer.getheaders() if name in _PASSED_BACK]
            return Reply(answer.status, answer.read(), [*passed, *_PRIVATE])
        except (OSError, HTTPException):
            return None
