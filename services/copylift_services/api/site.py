"""The paths beside the fast ones: the browser script, webhooks, and what the management process answers."""

from copylift_services.api import script, webhooks
from copylift_services.api.forwarding import Forwarder
from copylift_services.api.http import Reply, Request, not_found, wrong_method
from copylift_services.api.service import Service

MANAGED = ("/v1/experiments", "/v1/review", "/v1/scores")
DOCUMENTS = ("/docs", "/openapi.json")

# Apart, so that readers without a key cannot crowd out those with one.
_management, _documents = Forwarder(), Forwarder()


async def respond(service: Service, request: Request) -> Reply:
    path, method = request.path, request.method
    if path == script.PATH:
        return script.reply(request) if method in ("GET", "HEAD") else wrong_method("GET", "HEAD")
    if sender := webhooks.SENDERS.get(path):
        return await webhooks.receive(service, request, sender) if method == "POST" else wrong_method("POST")
    if path.startswith(MANAGED):
        return await _management.forward(service.site, request, service.gate.secret_key(request).name)
    if path.startswith(DOCUMENTS):
        service.gate.charge(request)
        return await _documents.forward(service.site, request) if method == "GET" else wrong_method("GET")
    raise not_found(request)
