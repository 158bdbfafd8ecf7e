"""Fetching an image by a link that a shop's file supplied, and so cannot be trusted."""

import socket
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from urllib.parse import quote, urljoin, urlsplit

import certifi

from copylift.files import limits
from copylift.files.images import ImageError, too_large

Networks = Sequence[IPv4Network | IPv6Network]

MOST_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
PORTS = {"http": 80, "https": 443}
HEADERS = {"User-Agent": "copylift", "Accept": "image/jpeg, image/png, image/webp, image/*;q=0.5"}
UNQUOTED = "%/:?#=&;+,@!$'()*~[]"
NAT64 = IPv6Network("64:ff9b::/96")


class TooSlowError(ImageError):
    """The time ran out."""


def fetch_image(link: str, allowed: Networks = (), seconds: float = limits.IMAGE_SECONDS) -> bytes:
    """From public addresses, or those `allowed`. The time limit is for the whole of it, redirects too."""
    deadline = time.monotonic() + seconds
    try:
        for _ in range(MOST_REDIRECTS + 1):
            answer = _get(link, allowed, deadline)
            if isinstance(answer, bytes):
                return answer
            link = urljoin(link, answer)
    except (OSError, HTTPException) as error:
        if time.monotonic() >= deadline:
            raise TooSlowError(f"did not arrive within {seconds:g} seconds") from None
        cause = getattr(error, "strerror", None) or "the answer broke off"
        raise ImageError(f"could not be fetched ({cause})") from None
    except ValueError:
        raise ImageError("has a link that is not a valid http or https address") from None
    raise ImageError(f"redirects more than {MOST_REDIRECTS} times")


def may_reach(address: IPv4Address | IPv6Address, allowed: Networks) -> bool:
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[12:]) if address in NAT64 else None
        if inner := inner or address.ipv4_mapped or address.sixtofour:
            return may_reach(inner, allowed)
    local = isinstance(address, IPv6Address) and address.is_site_local
    public = address.is_global and not (address.is_multicast or address.is_reserved or local)
    return public or any(address in network for network in allowed)


def _get(link: str, allowed: Networks, deadline: float) -> bytes | str:
    """The content, or where it has moved."""
    parts = urlsplit(link)
    if parts.scheme not in PORTS or not parts.hostname:
        raise ValueError(link)
    host, port = parts.hostname, parts.port or PORTS[parts.scheme]
    target = quote((parts.path or "/") + (parts.query and f"?{parts.query}"), safe=UNQUOTED)
    with closing(HTTPConnection(host, port)) as connection, _connect(host, port, allowed, deadline) as line:
        connection.default_port = PORTS[parts.scheme]
        connection.sock = line.dup()
        # A socket's timeout is for one read, and a server can send a byte at a time.
        watch = threading.Timer(deadline - time.monotonic(), _cut, [line])
        watch.start()
        try:
            if parts.scheme == "https":
                connection.sock = _tls().wrap_socket(connection.sock, server_hostname=host)
            connection.request("GET", target, headers=HEADERS)
            with connection.getresponse() as response:
                answer = _read(response)
        finally:
            watch.cancel()
    if time.monotonic() >= deadline:
        raise TimeoutError
    return answer


def _connect(host: str, port: int, allowed: Networks, deadline: float) -> socket.socket:
    """The name is resolved once, so the address that was checked is the one that is called."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = [str(entry[4][0]) for entry in found]
    if not (fit := [address for address in addresses if may_reach(ip_address(address), allowed)]):
        raise ImageError(
            f"is at a private address ({addresses[0]}); to allow that, list it in COPYLIFT_IMAGE_NETWORKS"
        )

    def call(address: str, share: float) -> socket.socket:
        line = socket.create_connection((address, port), max(0.001, (deadline - time.monotonic()) * share))
        line.settimeout(None)
        return line

    for address in fit[:-1]:
        with suppress(OSError):
            return call(address, 1 / len(fit))
    return call(fit[-1], 1)


def _read(response: HTTPResponse) -> bytes | str:
    if response.status in REDIRECTS and (moved := response.getheader("Location")):
        return quote(moved, safe=UNQUOTED, encoding="latin-1")
    if response.status != 200:
        raise ImageError(f"could not be fetched (HTTP {response.status})")
    if (response.length or 0) > limits.IMAGE_BYTES:
        raise too_large()
    content = response.read(limits.IMAGE_BYTES + 1)
    if len(content) > limits.IMAGE_BYTES:
        raise too_large()
    if response.length:  # still owed
        raise IncompleteRead(content)
    return content


def _cut(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


@cache
def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # some Pythons come with no authorities
    return context
