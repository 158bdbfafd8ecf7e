"""Experiments as GrowthBook's SDKs and OpenFeature's remote providers read them. Neither is an exposure."""

from collections.abc import Mapping
from typing import Any

import msgspec

from copylift.events.rows import ID_BYTES
from copylift.serving.flags import Flag, Reason
from copylift_services.api.http import OPEN, Refusal, Reply, Request, decoded, encode, invalid, json_reply
from copylift_services.api.service import Service, etag

FEATURES = "/api/features/"
OFREP = "/ofrep/v1/evaluate/flags"

_REVALIDATED = [("cache-control", "no-cache"), ("access-control-expose-headers", "etag"), OPEN]


class Evaluate(msgspec.Struct):
    context: dict[str, Any] = {}


class Evaluation(msgspec.Struct):
    key: str
    value: Any
    variant: str
    reason: Reason


_decoder = msgspec.json.Decoder(Evaluate)


async def get_features(service: Service, request: Request) -> Reply:
    service.gate.key(request, given=request.path.removeprefix(FEATURES), any_origin=True)
    features = service.features
    return _unless_known(request, features.growthbook, features.etag)


async def evaluate(service: Service, request: Request) -> Reply:
    """One flag, or all."""
    name = request.path[len(OFREP) + 1 :]
    code = "GENERAL"
    try:
        body = await service.gate.body(request, service.gate.key(request))
        code = "PARSE_ERROR"
        context, flags = decoded(_decoder, body).context, service.features.flags
        if name and name not in flags:
            code = "FLAG_NOT_FOUND"
            raise Refusal(404, "not_found", "No experiment with this key has started.", "key")
        code = "TARGETING_KEY_MISSING"
        if context.get("targetingKey") in (None, ""):
            raise invalid("context has no targetingKey. Give the visitor's id.", "context.targetingKey")
        code = "INVALID_CONTEXT"
        context["id"] = context["targetingKey"]
        chosen = [flags[name]] if name else flags.values()
        evaluations = [_evaluation(flag, context) for flag in chosen]
    except Refusal as refusal:
        return refusal.reply(key=name, errorCode=code, errorDetails=refusal.problem.message)
    if name:
        return json_reply(evaluations[0])
    body = encode({"flags": evaluations})
    return _unless_known(request, body, etag(body))


def _evaluation(flag: Flag, context: Mapping[str, Any]) -> Evaluation:
    attribute = flag.plan.hash_attribute
    hashed = context.get(attribute)
    if isinstance(hashed, list | dict) or len(str(hashed).encode()) > ID_BYTES:
        field = f"context.{'targetingKey' if attribute == 'id' else attribute}"
        raise invalid(f"{field} must be a text of at most {ID_BYTES} bytes.", field)
    arm, reason = flag.evaluate(context)
    return Evaluation(flag.plan.key, flag.value(arm), arm, reason)


def _unless_known(request: Request, body: bytes, tag: str) -> Reply:
    headers = [*_REVALIDATED, ("etag", tag)]
    if tag in request.headers.get("if-none-match", ""):
        return Reply(304, b"", headers)
    return Reply(200, body, [*headers, ("content-type", "application/json")])
