"""One person at one workspace. Every change goes through `acting`."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa

from copylift.access import audit
from copylift.access.people import Role, address, allows, require, role_of
from copylift.desk.recent import Recall
from copylift.errors import ConflictError, ForbiddenError
from copylift.events.inbox import SOURCE
from copylift.events.shop import Shop, read_shop
from copylift.store.database import take_turn
from copylift.store.schema.catalog import reviews
from copylift.store.schema.experiments import experiment_log
from copylift.store.schema.imports import imports
from copylift.store.schema.jobs import jobs
from copylift.store.schema.loop import round_steps
from copylift.store.schema.models import models
from copylift.store.schema.people import audit_log
from copylift.store.workspace import Workspace

LOCAL_USER = "local user"
QUESTIONS = ("measure_traffic", "score_texts")
"""The kinds of job that change nothing."""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    """The shop that is shown."""
    own: Workspace
    """The real one, which knows the people and runs the jobs. It differs while the demo is shown."""
    email: str | None
    """None where nobody signs in. Whoever is at that machine has the command too, and so is an admin."""
    role: Role
    shop: Shop
    simulated: bool
    last_import: int | None
    recall: Recall
    token: str | None = None
    """Names a request, which is carried out once however often it arrives."""

    @property
    def name(self) -> str:
        return self.email or LOCAL_USER

    @property
    def is_demo(self) -> bool:
        return self.workspace is not self.own

    def may(self, needed: Role = "editor") -> bool:
        """Only for greying a button out. `require` decides."""
        return not self.is_demo and allows(self.role, needed)

    def require(self, connection: sa.Connection, needed: Role) -> None:
        """By the role that the person has now, which need not be the one that the page was drawn for."""
        if self.is_demo:
            raise ForbiddenError("The demo is only for looking. Switch to your own shop to change things.")
        if self.email is not None:
            require(role_of(connection, self.own.settings, self.email), needed)

    @contextmanager
    def acting(self, needed: Role, action: str, subject: str, /, **detail: Any) -> Iterator[sa.Connection]:
        """A transaction that is in the audit log if it succeeds. Actions on one subject take turns."""
        with self.signed.engine.begin() as connection:
            self.require(connection, needed)
            take_turn(connection, f"desk {subject}")
            audit.record(connection, self.token or uuid.uuid4().hex, self.name, action, subject, detail)
            yield connection

    @property
    def signed(self) -> Workspace:
        """For functions that make their own transactions: their logs name this person."""
        return replace(self.workspace, engine=self.workspace.engine.execution_options(actor=self.name))

    def recent(self, read: Callable[[Workspace, *Arguments], T], *arguments: *Arguments) -> T:
        """What `read` gives, perhaps from memory. See `recent.py`."""
        settings = self.workspace.settings
        key = (settings.home, settings.database_url, read, repr(arguments))
        return self.recall.read(key, lambda: read(self.workspace, *arguments), lane=read)


def open_desk(own: Workspace, email: str | None = None, demo: Workspace | None = None) -> Desk:
    """For one drawing of a page. Somebody without a role gets no desk, and so reads nothing."""
    role: Role | None = "admin"
    if email is not None:
        with own.engine.connect() as connection:
            role = role_of(connection, own.settings, email)
    require(role, "viewer")
    assert role is not None
    with (demo or own).engine.connect() as connection:
        shop, marks = read_shop(connection), _survey(connection)
    signed_in = None if email is None else address(email)
    return Desk(demo or own, own, signed_in, role, shop, bool(demo or marks[0]), marks[1], Recall(marks))


def _survey(connection: sa.Connection) -> tuple[Any, ...]:
    """Whether any events are simulated, the last import, and other marks that move with every action."""
    newest = sa.func.max
    standing = sa.select(
        sa.func.bool_or(imports.c.source.startswith("simulated ")),
        newest(imports.c.import_id),
        sa.func.count(),
    ).where(imports.c.source != SOURCE, imports.c.undone_at.is_(None))
    asked_for = jobs.c.requested_by.is_not(None) & jobs.c.kind.not_in(QUESTIONS)
    marks = (
        sa.select(newest(audit_log.c.entry_id)),
        sa.select(newest(experiment_log.c.entry_id)),
        sa.select(newest(reviews.c.review_id)),
        sa.select(newest(models.c.created_at)),
        sa.select(newest(round_steps.c.created_at)),
        sa.select(newest(jobs.c.finished_at)).where(asked_for),
    )
    return tuple(connection.execute(standing.add_columns(*(mark.scalar_subquery() for mark in marks))).one())


def unchanged(seen: object, now: object, what: str) -> None:
    if seen != now:
        raise ConflictError(
            f"Somebody changed {what} while you had this page open, so nothing of yours was saved. "
            "Look at it as it is now, and try again."
        )
