"""The example shop's server. It knows copylift only by its address and two keys, as a real shop would."""

import json
import logging
import re
import threading
import uuid
from datetime import UTC, datetime
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from string import Template
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from copylift_services.api import script
from copylift_services.example_shop.pictures import picture
from copylift_services.example_shop.stock import CURRENCY, PRODUCTS

RETRY_SECONDS = 1

_PAGE = Template((files(__package__) / "page.html").read_text(encoding="utf-8"))
_TILE = (
    '<a href="/products/{key}"><img src="/images/{key}" alt="" width="160" height="160" '
    'data-copylift="{key}" data-copylift-field="artwork">{title}</a>'
)
_log = logging.getLogger(__name__)


class Shop(ThreadingHTTPServer):
    def __init__(self, port: int, service: str, public_key: str, secret_key: str) -> None:
        self.service, self.public_key, self._secret_key = service.rstrip("/"), public_key, secret_key
        self._closed = threading.Event()
        super().__init__(("127.0.0.1", port), _Pages)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def sell(self, product_id: str, visitor_id: str | None) -> str:
        order_id = uuid.uuid4().hex[:8]
        order = {
            "event_id": f"order-{order_id}",
            "type": "order",
            "timestamp": datetime.now(UTC).isoformat(),
            "visitor_id": visitor_id,
            "order_id": order_id,
            "product_id": product_id,
            "quantity": 1,
            "amount": PRODUCTS[product_id].price,
            "currency": CURRENCY,
        }
        # The shopper never waits for this. A real shop would use its job queue.
        threading.Thread(target=self._report, args=(order,), daemon=True).start()
        return order_id

    def _report(self, order: dict[str, Any]) -> None:
        """Until it is acknowledged. Its event id makes it count once."""
        headers = {"Authorization": f"Bearer {self._secret_key}"}
        request = Request(f"{self.service}/v1/events", json.dumps(order).encode(), headers)
        while True:
            try:
                urlopen(request, timeout=10).close()
                return
            except OSError as error:
                if isinstance(error, HTTPError) and error.code == HTTPStatus.BAD_REQUEST:
                    _log.error("Order %s was refused: %s", order["order_id"], error.read().decode())
                    return
            if self._closed.wait(RETRY_SECONDS):
                return

    def server_close(self) -> None:
        self._closed.set()
        super().server_close()


class _Pages(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        section, _, name = self.path.partition("?")[0].strip("/").partition("/")
        if self.path == script.PATH:  # among the shop's own assets, so a page never waits for the service
            self._send(script.SOURCE, "text/javascript")
        elif not section:
            tiles = (_TILE.format(key=key, title=one.title) for key, one in PRODUCTS.items())
            self._page("Kitchen things", f'<div class="listing">{"".join(tiles)}</div>')
        elif section == "images" and name in PRODUCTS:
            self._send(picture(name).content, picture(name).media_type)
        elif section == "products" and (product := PRODUCTS.get(name)):
            self._page(
                product.title,
                f'<div data-copylift="{name}">{product.markup}</div>\n'
                f'<form method="post"><button>Buy for {product.price} {CURRENCY}</button></form>',
            )
        elif section == "orders":
            self._page("Thank you", f"<p>Your order is {escape(name)}. Nothing is charged or sent.</p>")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        product_id = self.path.partition("?")[0].removeprefix("/products/")
        if product_id not in PRODUCTS:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        cookie = re.search(r"(?:^|; )copylift_visitor=([\w.-]{1,128})", self.headers.get("Cookie", ""))
        order_id = self.server.sell(product_id, cookie[1] if cookie else None)
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", f"/orders/{order_id}")
        self.end_headers()

    def _page(self, title: str, content: str) -> None:
        page = _PAGE.substitute(
            title=title, content=content, service=escape(self.server.service), key=self.server.public_key
        )
        self._send(page.encode(), "text/html")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8" if kind.startswith("text/") else kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        _log.debug(format, *arguments)
