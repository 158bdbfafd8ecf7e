"""Which requests reach Streamlit. By itself it checks the host of its websocket only, and trusts any port."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OF_PROXIES = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
POLICY_VIOLATION = 1008


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, public: str | None) -> None:
        """`public` is the address that people sign in at. Without one, nobody signs in."""
        self._app, self._public = app, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "DENY"
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http" and scope["path"] == "/healthz":
            await JSONResponse({"status": "ok"})(scope, receive, send)
        elif (refusal := self._refusal(Headers(scope=scope))) is None:
            await self._app(scope, receive, unframed)
        elif scope["type"] == "http":
            await PlainTextResponse(refusal, 403)(scope, receive, send)
        else:
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _name_of(f"//{host}")
        if self._public:
            if name != _name_of(self._public) and not is_loopback(name):
                return f"This dashboard answers at {self._public}."
        elif not is_loopback(name) or any(header in headers for header in OF_PROXIES):
            return (
                "Without sign-in, this dashboard answers only on its own machine, at localhost. To open it "
                "to others, set dashboard_url and the oidc settings."
            )
        if origin not in (None, self._public or f"http://{host}"):
            return "Another site's page cannot use this dashboard."
        return None


def _name_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
