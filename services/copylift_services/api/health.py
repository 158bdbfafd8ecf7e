"""What load balancers and Prometheus ask."""

from prometheus_client import CONTENT_TYPE_LATEST

from copylift_services.api.http import Refusal, Reply, Request, json_reply
from copylift_services.api.service import MOST_BACKLOG, Service


async def get_health(service: Service, request: Request) -> Reply:
    """A worker listens only once it holds the copy, and goes on serving it without the database."""
    return json_reply({"status": "ok"})


async def get_readiness(service: Service, request: Request) -> Reply:
    if not service.database_answers:
        raise Refusal(
            503, "unavailable", "The database is not answering. Copy is served, and events are not."
        )
    if service.backlog.waiting > MOST_BACKLOG:
        raise Refusal(503, "overloaded", "The inbox of events is full.")
    return json_reply({"status": "ready"})


async def get_metrics(service: Service, request: Request) -> Reply:
    service.gate.secret_key(request)
    return Reply(200, service.metrics.render(service.gauges()), [("content-type", CONTENT_TYPE_LATEST)])
