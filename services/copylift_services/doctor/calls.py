"""The doctor's requests."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from copylift.errors import InputError

SECONDS = 15
CATCH_UP_SECONDS = 3  # each worker learns of a new key within one
MOST_BYTES = 16 << 20


class BrokenLinkError(Exception):
    """With what went wrong, and what to look at."""


@dataclass(frozen=True)
class Answer:
    url: str
    """After any redirects."""
    status: int
    body: bytes

    def json(self) -> dict[str, Any]:
        try:
            found = json.loads(self.body)
        except ValueError:
            found = None
        return found if isinstance(found, dict) else {}

    def expect(self, key: str) -> Any:
        """A field of copylift's answer to a request that went well."""
        found, where = self.json(), self.url.partition("?")[0]
        if self.status == 200 and key in found:
            return found[key]
        said = found.get("message") or "That is not copylift's answer: check the address, and any proxy."
        raise BrokenLinkError(f"{where} answered {self.status}. {said}")


def check_url(url: str, option: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise InputError(f"{option} {url} is not a web address. Give one such as https://shop.example/path.")


def call(url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None) -> Answer:
    try:
        request = Request(url, body, {"User-Agent": "copylift-doctor"})
        for name, value in (headers or {}).items():
            request.add_unredirected_header(name, value)  # a key goes only where it was sent
        try:
            reply = urlopen(request, timeout=SECONDS)
        except HTTPError as refusal:
            reply = refusal
        with reply:
            return Answer(reply.url, reply.status, reply.read(MOST_BYTES))
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise BrokenLinkError(f"{url.partition('?')[0]} cannot be reached: {cause}.") from None


def call_with_new_key(
    url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
) -> Answer:
    give_up = time.monotonic() + CATCH_UP_SECONDS
    while (answer := call(url, body, headers)).status == 401 and time.monotonic() < give_up:
        time.sleep(0.1)
    return answer
