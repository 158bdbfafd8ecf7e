"""The paths beside the fast ones: the browser script, webhooks, and what the management process answers."""

from copylift_services.api import script, webhooks
from copylift_services.api.forwarding import Forwarder
from copylift_services.api.http import Refusal, Reply, Request, not_found
from copylift_services.api.service import Service

MANAGED = ("/v1/experiments", "/v1/review", "/v1/scores")
DOCUMENTS = ("/docs", "/openapi.json")

# Apart, so that readers without a key cannot crowd out those with one.
_management, _documents = Forwarder(), Forwarder()


async def respond(service: Service, request: Request) -> Reply:
    path = request.path
    if path == script.PATH:
        return _wrong_method(request, "GET", "HEAD") or script.reply(request)
    if sender := webhooks.SENDERS.get(path):
        return _wrong_method(request, "POST") or await webhooks.receive(service, request, sender)
    if path.startswith(MANAGED):
        return await _management.forward(service.site, request, service.gate.secret_key(request).name)
    if path.startswith(DOCUMENTS):
        return _wrong_method(request, "GET") or await _documents.forward(service.site, request)
    raise not_found(request)


def _wrong_method(request: Request, *methods: str) -> Reply | None:
    if request.method in methods:
        return None
    reply = Refusal(405, "method_not_allowed", f"This path takes {methods[0]}.").reply()
    return Reply(reply.status, reply.body, [*reply.headers, ("allow", ", ".join(methods))])
