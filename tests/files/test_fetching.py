"""Every address called here is a loopback server of the test's own."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

import pytest
import trustme

from copylift.files import fetching, limits
from copylift.files.fetching import fetch_image, may_reach
from copylift.files.image_sources import ImageReader
from copylift.files.images import ImageError

OWN = [ip_network("127.0.0.1/32")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers["Host"], self.path))
        route, _, rest = self.path.partition("?")
        openings = {
            "/moved": f"302 Found\r\nLocation: {unquote(rest)}\r\n\r\n",
            "/loop": "302 Found\r\nLocation: /loop\r\n\r\n",
            "/gone": "404 Not Found\r\n\r\n",
            "/declared": "200 OK\r\nContent-Length: 99999999999\r\n\r\n",
            "/short": "200 OK\r\nContent-Length: 100\r\n\r\npix",
            "/slow-head": "200 OK\r\nX: ",
        }
        with suppress(OSError):
            self.wfile.write(f"HTTP/1.0 {openings.get(route, '200 OK' + 2 * chr(10) + 'pixels')}".encode())
            while route == "/endless":
                self.wfile.write(bytes(65536))
            while route.startswith("/slow") and not self.server.closing.wait(0.02):
                self.wfile.write(b"x")


@contextmanager
def serving(address="127.0.0.1", port=0, tls=None):
    with ThreadingHTTPServer((address, port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.asked, server.closing = [], threading.Event()
        server.url = f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def site():
    with serving() as server:
        yield server


@pytest.fixture
def inner(site):
    """On the same port, at a loopback address that the shop has not allowed."""
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.2", site.server_port))
        except OSError:
            pytest.skip("no second loopback address")
    with serving("127.0.0.2", site.server_port) as server:
        yield server


def resolve_as(monkeypatch, *answers):
    """The name shop.test gives each answer in turn, and then the last."""
    resolve, left = socket.getaddrinfo, list(answers)

    def stand_in(host, *rest, **named):
        hosts = (left.pop(0) if len(left) > 1 else left[0]) if host == "shop.test" else [host]
        return [entry for one in hosts for entry in resolve(one, *rest, **named)]

    monkeypatch.setattr(socket, "getaddrinfo", stand_in)


def test_a_link_as_shops_write_it_is_fetched_through_a_redirect(site):
    assert fetch_image(f"{site.url}/moved?/grün bag.jpg#top", OWN) == b"pixels"
    assert site.asked[-1][1] == "/gr%C3%BCn%20bag.jpg"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_not_called_unless_allowed(site, host):
    with pytest.raises(ImageError, match=r"private address.*COPYLIFT_IMAGE_NETWORKS"):
        fetch_image(f"http://{host}:{site.server_port}/a.jpg")
    assert site.asked == []


def test_a_redirect_cannot_lead_to_a_private_address(site, inner):
    with pytest.raises(ImageError, match="private address"):
        fetch_image(f"{site.url}/moved?{inner.url}/a.jpg", OWN)
    assert (len(site.asked), inner.asked) == (1, [])


def test_only_an_address_that_was_checked_is_called(site, inner, monkeypatch):
    resolve_as(monkeypatch, ["127.0.0.2", "127.0.0.1"], ["127.0.0.2"])
    assert fetch_image(f"http://shop.test:{site.server_port}/a.jpg", OWN) == b"pixels"
    assert (site.asked, inner.asked) == ([(f"shop.test:{site.server_port}", "/a.jpg")], [])


def test_https_checks_the_certificate_against_the_name(monkeypatch):
    authority, theirs, ours = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(),
    )
    authority.issue_cert("shop.test").configure_cert(theirs)
    authority.configure_trust(ours)
    resolve_as(monkeypatch, ["127.0.0.1"])
    with serving(tls=theirs) as server:
        with pytest.raises(ImageError, match="certificate"):
            fetch_image(f"https://shop.test:{server.server_port}/a.jpg", OWN)
        monkeypatch.setattr(fetching, "_tls", lambda: ours)
        assert fetch_image(f"https://shop.test:{server.server_port}/a.jpg", OWN) == b"pixels"
        with pytest.raises(ImageError, match="certificate"):
            fetch_image(f"https://127.0.0.1:{server.server_port}/a.jpg", OWN)


@pytest.mark.parametrize(
    ("route", "reason"),
    [
        ("/gone", "HTTP 404"),
        ("/loop", "redirects more than 5"),
        ("/declared", "larger than 1 MB"),
        ("/endless", "larger than 1 MB"),
        ("/short", "broke off"),
        ("/moved?file:///a.png", "not a valid http"),
        ("/moved?http://[", "not a valid http"),
    ],
)
def test_a_bad_answer_says_why(site, route, reason, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_BYTES", limits.MEGABYTE)
    with pytest.raises(ImageError, match=reason):
        fetch_image(site.url + route, OWN)


@pytest.mark.parametrize("route", ["/slow-head", "/slow-body"])
def test_a_server_that_trickles_is_cut_off(site, route):
    with pytest.raises(ImageError, match=r"within 0\.2 seconds"):
        fetch_image(site.url + route, OWN, seconds=0.2)


def test_a_host_that_keeps_hanging_is_given_up(site, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_SECONDS", 0.05)
    reasons = [error.reason for error in ImageReader(allowed=OWN).read_all([f"{site.url}/slow-head"] * 40)]
    assert "timeouts in a row" in reasons[-1]
    assert len(site.asked) < 20


def test_which_addresses_count_as_public():
    """A pure function: nothing is called."""
    private = ["10.1.2.3", "100.64.0.1", "169.254.1.1", "0.0.0.0", "224.0.0.1", "::", "fd00::1", "fec0::1"]
    wrapped = ["::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::1", "::a01:203"]
    assert [one for one in private + wrapped if may_reach(ip_address(one), [])] == []
    assert all(may_reach(ip_address(one), []) for one in ("23.1.2.3", "2a00::1", "64:ff9b::1701:203"))
    assert may_reach(ip_address("::ffff:10.1.2.3"), [ip_network("10.0.0.0/8")])
