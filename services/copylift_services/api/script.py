"""The browser script."""

import gzip
import hashlib
from importlib.resources import files

from copylift_services.api.http import Reply, Request

PATH = "/copylift.js"
SOURCE = (files(__package__) / "static" / "copylift.js").read_bytes()

_PACKED = gzip.compress(SOURCE, mtime=0)
_TAG = f'W/"{hashlib.blake2b(SOURCE, digest_size=8).hexdigest()}"'
_HEADERS = [
    ("content-type", "text/javascript; charset=utf-8"),
    # A returning visitor's page never waits for it.
    ("cache-control", "public, max-age=3600, stale-while-revalidate=604800"),
    ("etag", _TAG),
    ("vary", "accept-encoding"),
]


def reply(request: Request) -> Reply:
    if _TAG in (request.headers.get("if-none-match") or ""):
        return Reply(304, b"", [*_HEADERS])
    if "gzip" in (request.headers.get("accept-encoding") or ""):
        return Reply(200, _PACKED, [*_HEADERS, ("content-encoding", "gzip")])
    return Reply(200, SOURCE, [*_HEADERS])
