"""Images, by the hash of their content. Whoever knows the hash may have the image, so no key is asked for."""

import asyncio
import re
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from copylift.files.images import re_encode
from copylift.store.images import get_image
from copylift.store.workspace import Workspace
from copylift_services.api.http import OPEN, Refusal, Reply, Request, invalid
from copylift_services.api.service import Service

PREFIX = "/v1/images/"
HELD_BYTES = 64 << 20
READ_SECONDS = 10
SIZES = ("160", "320", "640", "1280")
"""Of the longer side. Few, so that each is made once and cached."""

_DIGEST = re.compile("[0-9a-f]{64}")
_HEADERS = [
    ("cache-control", "public, max-age=31536000, immutable"),
    ("x-content-type-options", "nosniff"),
    ("content-security-policy", "default-src 'none'; sandbox"),
    ("cross-origin-resource-policy", "cross-origin"),
    OPEN,
]


class _Held:
    """The replies that were last asked for. They go on being served while the database is down."""

    def __init__(self) -> None:
        self._replies: OrderedDict[str, Reply] = OrderedDict()
        self._size = 0

    def get(self, digest: str) -> Reply | None:
        if reply := self._replies.get(digest):
            self._replies.move_to_end(digest)
        return reply

    def add(self, digest: str, reply: Reply) -> None:
        if self._replies.setdefault(digest, reply) is reply:
            self._size += len(reply.body)
        while self._size > HELD_BYTES:
            self._size -= len(self._replies.popitem(last=False)[1].body)


_held = _Held()
_readers = ThreadPoolExecutor(2, "images")  # few, so that events still find a connection


async def get(service: Service, request: Request) -> Reply:
    digest = request.path.removeprefix(PREFIX)
    if (size := dict(request.fields()).get("size")) not in (None, *SIZES):
        raise invalid(f"size must be one of {', '.join(SIZES)}.", "size")
    name = f"{digest}?{size}"
    if (reply := _held.get(name)) is None:
        service.gate.charge(request)
        if not _DIGEST.fullmatch(digest) or (reply := await _fetch(service.workspace, digest, size)) is None:
            raise Refusal(404, "not_found", "No image has this hash.")
        _held.add(name, reply)
    if digest in request.headers.get("if-none-match", ""):
        return Reply(304, b"", reply.headers)
    return reply


async def _fetch(workspace: Workspace, digest: str, size: str | None) -> Reply | None:
    def read() -> Reply | None:
        with workspace.engine.connect() as connection:
            if (image := get_image(connection, digest)) is None:
                return None
        if size and max(image.width, image.height) > int(size):
            image = re_encode(bytes(image.content), generated=image.generated, longest_side=int(size))
        own = [("content-type", image.media_type), ("etag", f'"{digest}"')]
        return Reply(200, bytes(image.content), [*own, *_HEADERS])

    try:
        async with asyncio.timeout(READ_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(_readers, read)
    except TimeoutError:
        raise Refusal(503, "overloaded", "The image could not be read in time. Try again shortly.") from None
