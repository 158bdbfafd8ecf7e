"""What a route is given: the workspace, acting in the name of the request's key."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from fastapi import APIRouter, Depends, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, StringConstraints

from copylift.errors import InputError
from copylift.store.workspace import Workspace, open_workspace
from copylift_services.api.forwarding import ACTOR_HEADER

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=100_000)]
Word = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=512)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class LazyWorkspace:
    """Opened by the first request that needs it, so that the OpenAPI page works while Postgres is down."""

    def __init__(self) -> None:
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._workspace: Workspace | None = None

    def get(self) -> Workspace:
        with self._lock:
            self._workspace = self._workspace or self._stack.enter_context(open_workspace())
            return self._workspace

    def close(self) -> None:
        self._stack.close()


def _actor(request: Request) -> str:
    return unquote(request.headers[ACTOR_HEADER])


Actor = Annotated[str, Depends(_actor)]


def _workspace(request: Request, actor: Actor) -> Workspace:
    workspace: Workspace = request.app.state.workspace.get()
    return replace(workspace, engine=workspace.engine.execution_options(actor=actor))


Opened = Annotated[Workspace, Depends(_workspace)]


class _StrictJson(APIRoute):
    """Python's own parser lets through NaN and half characters, which Postgres cannot store."""

    def get_route_handler(self) -> Any:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Any:
            try:
                msgspec.json.decode(await request.body() or b"null")
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise InputError(f"The body is not JSON: {error}.") from None
            return await handle(request)

        return checked


def router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=_StrictJson)
