"""Requests and replies, over Granian's own protocol."""

import asyncio
import zlib
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from polars.exceptions import PanicException

BODY_BYTES = 1 << 20
BODY_SECONDS = 10
MOST_FIELDS = 500

# Keys are never cookies, so any page may read a reply. The gate decides which pages get one.
OPEN = ("access-control-allow-origin", "*")
JSON = [
    ("content-type", "application/json"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    OPEN,
]

FAILURES = (Exception, PanicException)  # the second is no Exception

Body = TypeVar("Body")
Headers = list[tuple[str, str]]

encode = msgspec.json.Encoder().encode


class Reply(msgspec.Struct, gc=False):
    status: int
    body: bytes
    headers: Headers


class Problem(msgspec.Struct):
    code: str
    message: str
    field: str | None = None


class Refusal(Exception):  # noqa: N818
    def __init__(self, status: int, code: str, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(code, message, field)
        self.retry_after = 1

    def reply(self, **more: Any) -> Reply:
        headers = JSON
        if self.status in (429, 503):
            headers = [*JSON, ("retry-after", str(self.retry_after))]
            headers.append(("access-control-expose-headers", "retry-after"))
        elif self.status == 401:
            headers = [*JSON, ("www-authenticate", "Bearer")]
        return Reply(self.status, encode(msgspec.structs.asdict(self.problem) | more), headers)


class Request:
    __slots__ = ("_fields", "_protocol", "_scope", "headers", "method", "path", "size")

    def __init__(self, scope: Any, protocol: Any) -> None:
        self._scope, self._protocol = scope, protocol
        self.method: str = scope.method
        self.path: str = scope.path
        self.headers = scope.headers
        self.size = 0
        self._fields: list[tuple[str, str]] | None = None

    @property
    def query(self) -> str:
        query: str = self._scope.query_string
        return query

    @property
    def peer(self) -> str:
        address: str = self._scope.client
        return address.rpartition(":")[0].strip("[]")

    @property
    def forwarded_for(self) -> str:
        if "x-forwarded-for" not in self.headers:
            return ""
        # A line that is not ASCII cannot be read, and must not pass for no line.
        return ",".join(self.headers.get_all("x-forwarded-for")) or "unreadable"

    def fields(self) -> list[tuple[str, str]]:
        try:
            if self._fields is None:
                self._fields = parse_qsl(self.query, True, errors="strict", max_num_fields=MOST_FIELDS)
        except ValueError:
            raise invalid(f"The query must be UTF-8, with at most {MOST_FIELDS} fields.", "query") from None
        return self._fields

    async def body(self, limit: int = BODY_BYTES) -> bytes:
        """Unzipped. The limit holds before and after."""
        stated = "transfer-encoding" not in self.headers and self.headers.get("content-length")
        if stated and int(stated) > limit:
            raise _too_large(limit)
        try:
            async with asyncio.timeout(BODY_SECONDS):
                body: bytes = await (self._protocol.read() if stated else self._chunks(limit))
        except TimeoutError:
            raise Refusal(408, "timeout", f"The body took over {BODY_SECONDS} seconds to arrive.") from None
        except RuntimeError:  # all that Granian's errors have in common
            raise invalid("The body was cut short.", "body") from None
        match self.headers.get("content-encoding", "identity").lower():
            case "gzip":
                body = _unzipped(body, limit)
            case other if other != "identity":
                raise Refusal(
                    415, "unsupported", "Content-Encoding must be gzip, or absent.", "Content-Encoding"
                )
        self.size = len(body)
        return body

    async def _chunks(self, limit: int) -> bytes:
        body = bytearray()
        async for chunk in self._protocol.reader():
            body += chunk
            if len(body) > limit:
                raise _too_large(limit)
        return bytes(body)


def json_reply(value: Any, status: int = 200) -> Reply:
    return Reply(status, encode(value), JSON)


def invalid(message: str, field: str | None) -> Refusal:
    return Refusal(400, "invalid_request", message, field)


def not_found(request: Request) -> Refusal:
    return Refusal(404, "not_found", "Nothing is served at this path. /docs lists what is.")


def wrong_method(*methods: str) -> Reply:
    allowed = ", ".join(methods)
    reply = Refusal(405, "method_not_allowed", f"This path takes {allowed}.").reply()
    return Reply(reply.status, reply.body, [*reply.headers, ("allow", allowed)])


def decoded(decoder: msgspec.json.Decoder[Body], body: bytes) -> Body:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise invalid(*explained(error)) from None
    except (ValueError, RecursionError):
        raise not_json() from None


def not_json() -> Refusal:
    return invalid("The body is not JSON in UTF-8.", "body")


def explained(error: Exception) -> tuple[str, str]:
    """One of msgspec's messages, and the field that it names."""
    what, _, where = str(error).partition(" - at ")
    place = where.rpartition("`$")[2].strip("`.")
    named = what.split("`")[1] if " field `" in what else ""
    field = ".".join(filter(None, [place, named]))[:200] or "body"
    return f"{field}: {what[:200]}.", field


def _unzipped(body: bytes, limit: int) -> bytes:
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        body = stream.decompress(body, limit + 1)
    except zlib.error:
        raise invalid("The body is not gzip, as Content-Encoding says.", "body") from None
    if len(body) > limit:
        raise _too_large(limit)
    if not stream.eof or stream.unused_data:
        raise invalid("The body is not one whole gzip stream.", "body")
    return body


def _too_large(limit: int) -> Refusal:
    return Refusal(
        413, "too_large", f"The body is over {limit:,} bytes, unzipped. Send less at a time.", "body"
    )
