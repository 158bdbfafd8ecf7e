"""An OpenID Connect provider on loopback, at which anybody is who they type."""

import json
import secrets
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID, CLIENT_SECRET = "copylift", "its-secret"
FORM = '<form method="post"><input name="email" aria-label="Account"><button>Authorize</button></form>'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        documents = {
            "/.well-known/openid-configuration": {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/authorize",
                "token_endpoint": f"{issuer}/token",
                "jwks_uri": f"{issuer}/keys",
                "id_token_signing_alg_values_supported": ["RS256"],
            },
            "/keys": self.server.keys.as_dict(private=False),
        }
        self.reply(200, documents.get(self.path, FORM))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path != "/token":
            asked, code = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex()
            self.server.codes[code] = {"sub": form["email"], "email": form["email"], "nonce": asked["nonce"]}
            query = urlencode({"code": code, "state": asked["state"]})
            return self.reply(303, "", Location=f"{asked['redirect_uri']}?{query}")
        if (
            self.headers["Authorization"]
            != f"Basic {b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
        ):
            return self.reply(401, {"error": "invalid_client"})
        now = int(time.time())
        claims = {
            "iss": self.server.issuer,
            "aud": CLIENT_ID,
            "iat": now,
            "exp": now + 600,
            "email_verified": True,
        }
        token = jwt.encode({"alg": "RS256"}, claims | self.server.codes.pop(form["code"]), self.server.keys)
        return self.reply(200, {"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def reply(self, status, body, **headers):
        self.send_response(status)
        is_page = isinstance(body, str)
        for name, value in (
            {"Content-Type": "text/html" if is_page else "application/json"} | headers
        ).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if is_page else json.dumps(body)).encode())


@contextmanager
def providing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.issuer, server.codes = f"http://127.0.0.1:{server.server_port}", {}
        server.keys = KeySet([RSAKey.generate_key(2048)])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.issuer
        finally:
            server.shutdown()
