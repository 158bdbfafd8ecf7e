"""Shops' webhooks. A signature stands in for a key, and 200 means that the delivery is stored."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import SecretStr

from copylift.events.arrivals import Format
from copylift.events.formats import shopify_webhook, webhook, woocommerce
from copylift.events.origins import SHOPIFY_WEBHOOK, WOOCOMMERCE
from copylift.settings import Settings
from copylift_services.api.http import Refusal, Reply, Request, json_reply
from copylift_services.api.service import Service

MOST_BYTES = 8 << 20
# Only these count toward a rate limit, and toward their own, since WooCommerce never sends an order again.
UNSIGNED = "unsigned deliveries"


@dataclass(frozen=True)
class Sender:
    name: str
    signature_header: str
    topic_header: str
    read: Callable[[str, bytes], webhook.Delivery]
    format: Format

    @property
    def path(self) -> str:
        return f"/webhooks/{self.name.lower()}"

    @property
    def variable(self) -> str:
        return f"COPYLIFT_{self.name.upper()}_WEBHOOK_SECRET"

    def secret(self, settings: Settings) -> str | None:
        secret: SecretStr | None = getattr(settings, self.variable.removeprefix("COPYLIFT_").lower())
        return secret.get_secret_value().strip() if secret else None


@dataclass(frozen=True)
class Acknowledgement:
    accepted: int
    ignored: str | None = None


SHOPIFY = Sender(
    "Shopify",
    "x-shopify-hmac-sha256",
    "x-shopify-topic",
    shopify_webhook.read,
    Format(SHOPIFY_WEBHOOK, webhook.read_records),
)
WOO = Sender(
    "WooCommerce",
    "x-wc-webhook-signature",
    "x-wc-webhook-topic",
    woocommerce.read,
    Format(WOOCOMMERCE, webhook.read_records),
)
SENDERS = {sender.path: sender for sender in (SHOPIFY, WOO)}


async def receive(service: Service, request: Request, sender: Sender) -> Reply:
    secret = sender.secret(service.workspace.settings)
    if not secret:
        raise Refusal(403, "not_set_up", f"Start the server with {sender.variable} to take these webhooks.")
    service.gate.check(request, UNSIGNED)
    body = await request.body(MOST_BYTES)
    if sender is WOO and woocommerce.is_ping(body):
        return json_reply(Acknowledgement(0, "it is a ping"))
    if not webhook.is_signed(body, request.headers.get(sender.signature_header) or "", secret):
        service.gate.charge(request, UNSIGNED)
        message = f"The signature is missing, or was not made with {sender.variable}."
        raise Refusal(401, "bad_signature", message, sender.signature_header)
    if not (topic := request.headers.get(sender.topic_header)):
        raise Refusal(400, "invalid_request", f"{sender.topic_header} is missing.", sender.topic_header)
    delivery = sender.read(topic, body)
    if delivery.ignored:  # not an error, for which the shop would switch the webhook off
        return json_reply(Acknowledgement(0, delivery.ignored))
    receipt = await service.submit(sender.format, delivery.records)
    if receipt.rejected:
        raise Refusal(
            400, "invalid_request", f"The delivery was not stored whole: {receipt.rejected[0].reason}."
        )
    return json_reply(Acknowledgement(receipt.accepted))
