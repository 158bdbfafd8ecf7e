"""Who is let in: keys, the pages that may use them, and how often one address may call."""

import math
from base64 import b64decode
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from time import monotonic

from copylift.access.keys import Key, digest
from copylift.settings import Settings
from copylift_services.api.http import Refusal, Request

WINDOW_SECONDS = 10
BYTES_A_REQUEST = 2_000  # of a body, toward the rate limit
LOOPBACK = ("127.", "::ffff:127.")


class Gate:
    def __init__(self, settings: Settings) -> None:
        self.keys: Mapping[bytes, Key] = {}
        self._proxies = settings.trusted_proxies
        self._allowance = settings.rate_limit * WINDOW_SECONDS
        self._used: dict[tuple[str, str], float] = {}
        self._window_ends = 0.0
        self._is_proxy = lru_cache(1 << 14)(self._check_proxy)

    def key(self, request: Request, given: str | None = None, any_origin: bool = False) -> Key:
        """The request's key, of either scope. All but a secret one count against the rate limit."""
        in_query = dict(request.fields()).get("key") if "key=" in request.query else None
        text = in_query or given or key_in_headers(request)
        key = self.keys.get(digest(text)) if text else None
        if key is None or key.scope == "public":
            self.charge(request)
        if key is None:
            cause = "The key is unknown or revoked." if text else "The request has no key."
            raise Refusal(401, "unauthorized", f"{cause} `copylift keys create` makes one.", "key")
        if in_query and key.scope == "secret":
            message = "URLs get logged. Send a secret key as `Authorization: Bearer KEY`."
            raise Refusal(401, "unauthorized", message, "key")
        origin = None if any_origin else request.headers.get("origin")
        if origin and not key.allows(origin) and origin.partition("://")[2] != request.headers.get("host"):
            remedy = f"`copylift keys origins {key.key_id} ORIGIN...` says which may."
            message = f"Pages at this origin may not use this key. {remedy if key.scope == 'public' else ''}"
            raise Refusal(403, "forbidden", message.strip(), "Origin")
        return key

    def secret_key(self, request: Request) -> Key:
        key = self.key(request)
        if key.scope != "secret":
            raise Refusal(403, "forbidden", "This needs a secret key.", "key")
        return key

    async def body(self, request: Request, key: Key) -> bytes:
        """A public sender pays for its size before it is parsed, and so for a malformed one too."""
        body = await request.body()
        if key.scope == "public" and request.size >= BYTES_A_REQUEST:
            self.charge(request)
        return body

    def check(self, request: Request, account: str = "") -> None:
        """Refuse an address that is over its limit, at no cost to one that is not."""
        self.spend(request, 0, account)

    def charge(self, request: Request, account: str = "") -> None:
        """For the request, or for its body once that has been read. Each account has its own limit."""
        self.spend(request, max(1, request.size // BYTES_A_REQUEST), account)

    def spend(self, request: Request, requests: int, account: str = "") -> None:
        if not self._allowance or (client := self._client(request)) is None:
            return
        now = monotonic()
        if now >= self._window_ends:
            self._used, self._window_ends = {}, now + WINDOW_SECONDS
        used = self._used.get((account, client), 0)
        if used >= self._allowance:
            refusal = Refusal(429, "rate_limited", "Too many requests from this address. Try again shortly.")
            refusal.retry_after = math.ceil(self._window_ends - now)
            raise refusal
        self._used[account, client] = used + requests

    def _client(self, request: Request) -> str | None:
        """The nearest address that is not this machine or a trusted proxy, since the rest can be made up."""
        address = request.peer
        hops = request.forwarded_for
        while address.startswith(LOOPBACK) or address == "::1" or (self._proxies and self._is_proxy(address)):
            if not hops:
                return None
            hops, _, address = hops.rpartition(",")
            address = address.strip()[:64]
        return _subscriber(address) if ":" in address else address

    def _check_proxy(self, text: str) -> bool:
        try:
            address = ip_address(text)
        except ValueError:
            return False
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._proxies)


@lru_cache(1 << 14)
def _subscriber(text: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        address = IPv6Address(text)
    except ValueError:
        return text.rpartition(":")[0]  # some proxies add the port
    return str(address.ipv4_mapped or ip_network((address, 64), strict=False))


def key_in_headers(request: Request) -> str | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    match scheme.lower():
        case "bearer":
            return str(given.strip())
        case "basic":  # as Segment's clients send it
            try:
                return b64decode(given).decode().partition(":")[0]
            except ValueError:
                return None
    text: str | None = request.headers.get("x-api-key")
    return text
