"""The management routes, their errors and the OpenAPI page. Workers have checked the key by now."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from copylift.errors import CopyliftError
from copylift.store.database import OUTAGES
from copylift_services.api.app import refusal_for
from copylift_services.api.http import Refusal, invalid
from copylift_services.management import experiments, review, scores
from copylift_services.management.context import LazyWorkspace
from copylift_services.management.description import complete

_CODES = {404: "not_found", 405: "method_not_allowed"}


def create_app() -> FastAPI:
    app = FastAPIOffline(
        title="copylift",
        version=version("copylift"),
        summary="Copy for a storefront, its events, and the management of tests and texts.",
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        redirect_slashes=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    app.state.workspace = LazyWorkspace()
    for module in (experiments, review, scores):
        app.include_router(module.routes)
    for kind in (Refusal, CopyliftError, RequestValidationError, HTTPException, *OUTAGES, Exception):
        app.add_exception_handler(kind, _refuse)
    complete(app.openapi())  # which FastAPI keeps
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    app.state.workspace.close()


def _refuse(request: Request, error: Exception) -> Response:
    headers = {}
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"][1:] or problem["loc"]))[:200]
        error = invalid(f"{field}: {problem['msg']}.", field)
    elif isinstance(error, HTTPException):
        headers = dict(error.headers or {})
        code = _CODES.get(error.status_code, "invalid_request")
        error = Refusal(error.status_code, code, f"{error.detail}. /docs lists what is served.")
    reply = refusal_for(error, "management").reply()
    return Response(reply.body, reply.status, dict(reply.headers) | headers)
