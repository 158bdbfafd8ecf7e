"""The shop's settings, rules, metrics, keys and people, and a look at its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.dialects.postgresql import distinct_on

from copylift.access import audit, keys, people
from copylift.access.people import Person, Role
from copylift.catalog.approval import approves_automatically, set_automatic_approval
from copylift.catalog.choices import choose, read_choice
from copylift.catalog.policy import read_policy
from copylift.catalog.text import one_line
from copylift.checks.policy import Policy
from copylift.desk import work
from copylift.desk.session import Desk, unchanged
from copylift.errors import InputError
from copylift.events import activity, configuring
from copylift.events.inbox import SOURCE, admit_some
from copylift.events.shop import Shop, read_shop
from copylift.experiments.metrics import BUILT_IN, Metric
from copylift.serving.switch import original_since, set_original_only
from copylift.store.imports import Entry
from copylift.store.schema.events import events, rates
from copylift.store.schema.imports import imports
from copylift.store.workspace import Workspace

LATEST = 20
LOG_PAGE = 50
LONGEST_METRIC = 60


@dataclass(frozen=True)
class Choices:
    policy: Policy
    automatic_approval: bool
    original_only: bool
    metrics: dict[str, Metric]
    """The shop's own, which a new test may use."""


def read_choices(desk: Desk) -> Choices:
    with desk.workspace.engine.connect() as connection:
        off = original_since(connection) is not None
        return Choices(read_policy(connection), approves_automatically(connection), off, _metrics(connection))


def _metrics(connection: sa.Connection) -> dict[str, Metric]:
    choice = read_choice(connection, "metrics")
    return {name: Metric(**fields) for name, fields in choice.value.items()} if choice else {}


def add_metric(desk: Desk, name: str, **fields: Any) -> None:
    """A test keeps its own copy of each metric that it uses."""
    name = one_line(name)
    with desk.acting("editor", "added to", "the metrics", name=name) as connection:
        known = _metrics(connection)
        if not 0 < len(name) <= LONGEST_METRIC or name in known | BUILT_IN or name.startswith("event:"):
            raise InputError(
                f"Give the metric a name that no other has, of 1 to {LONGEST_METRIC} characters."
            )
        try:
            known[name] = Metric(**fields)
        except ValidationError:
            raise InputError("Name an event of your own, such as add_to_wishlist.") from None
        choose(connection, "metrics", {key: one.model_dump() for key, one in known.items()}, desk.name)


def remove_metric(desk: Desk, name: str) -> None:
    with desk.acting("editor", "removed from", "the metrics", name=name) as connection:
        kept = {key: one.model_dump() for key, one in _metrics(connection).items() if key != name}
        choose(connection, "metrics", kept, desk.name)


def change_rules(desk: Desk, seen: Policy, new: Policy) -> None:
    """The worker does it, since every stored text is checked again."""
    with desk.acting("editor", "changed", "the rules for copy", **vars(new)) as connection:
        last = work.latest(desk, "change_rules")
        coming = Policy(**last.arguments["new"]) if last and last.pending else read_policy(connection)
        unchanged(seen, coming, "the rules")
        work.hand_over(desk, connection, "change_rules", {"seen": seen, "new": new})


def approve_automatically(desk: Desk, on: bool) -> None:
    with desk.acting("admin", "turned on" if on else "turned off", "automatic approval") as connection:
        set_automatic_approval(connection, on, desk.name)


def show_original_only(desk: Desk, on: bool) -> None:
    with desk.acting("editor", "turned on" if on else "turned off", "the emergency switch") as connection:
        set_original_only(connection, on)


def configure(desk: Desk, seen: Shop, time_zone: str | None, currency: str, attribution_days: int) -> None:
    given: dict[str, Any] = {"time_zone": time_zone, "currency": currency or None}
    with desk.acting("admin", "changed", "the shop's settings", **given, days=attribution_days) as connection:
        unchanged(seen, read_shop(connection), "the shop's settings")
        configuring.configure_shop(desk.signed, **given)
        if attribution_days != seen.attribution_days:  # every order is credited anew
            work.hand_over(desk, connection, "configure_shop", {"attribution_days": attribution_days})


def read_rates(desk: Desk) -> list[dict[str, Any]]:
    query = sa.select(*rates.c["currency", "rate", "since"]).filter_by(base=desk.shop.currency)
    newest = query.ext(distinct_on(rates.c.currency)).order_by(rates.c.currency, rates.c.since.desc())
    with desk.workspace.engine.connect() as connection:
        return [row._asdict() for row in connection.execute(newest)]


def set_rate(desk: Desk, currency: str, worth: float) -> None:
    with desk.acting("admin", "set", "an exchange rate", currency=one_line(currency), rate=worth):
        configuring.set_rates(desk.signed, [configuring.Rate(currency, Decimal(str(worth)))])


def read_keys(desk: Desk) -> list[keys.Key]:
    with desk.workspace.engine.connect() as connection:
        return [key for key in keys.read_keys(connection) if key.revoked_at is None]


def create_key(desk: Desk, scope: keys.Scope, name: str, origins: Sequence[str]) -> str:
    """Its text, which cannot be read again."""
    with desk.acting("admin", "created", f"a {scope} key", name=one_line(name)) as connection:
        return keys.create_key(connection, scope, name=name.strip() or None, origins=origins)[1]


def revoke_key(desk: Desk, key_id: int) -> None:
    with desk.acting("admin", "revoked", f"key {key_id}") as connection:
        keys.revoke_key(connection, key_id)


def read_people(desk: Desk) -> list[Person]:
    with desk.workspace.engine.connect() as connection:
        desk.require(connection, "admin")
        return people.read_people(connection, desk.own.settings)


def set_role(desk: Desk, email: str, seen: Role | None, role: Role | None) -> None:
    """`seen` is None for somebody new. No role removes the person."""
    with desk.acting(
        "admin", "set a role among", "the people", email=one_line(email), role=role
    ) as connection:
        now = people.role_of(connection, desk.own.settings, email)
        if seen is None and now is not None:
            raise InputError(f"{one_line(email)} is in the list already. Change their role there.")
        unchanged(seen, now, "that person's role")
        people.set_role(connection, desk.own.settings, email, role)


def read_audit_log(desk: Desk, before: int | None) -> list[audit.Entry]:
    with desk.workspace.engine.connect() as connection:
        desk.require(connection, "admin")
        return audit.read_entries(connection, before=before, limit=LOG_PAGE + 1)


def read_imports(desk: Desk) -> list[Entry]:
    query = imports.select().where(imports.c.source != SOURCE).order_by(imports.c.import_id.desc())
    with desk.workspace.engine.connect() as connection:
        return [Entry(**row) for row in connection.execute(query.limit(LATEST)).mappings()]


def read_latest_events(workspace: Workspace) -> list[dict[str, Any]]:
    """With no id of a visitor or an order: only whether each names a visitor."""
    own = events.c
    query = sa.select(*own["occurred_at", "type", "product_id", "experiment", "arm"])
    query = query.add_columns(own.visitor_id.is_not(None).label("named"), own.bot.is_not(None).label("bot"))
    admit_some(workspace)
    with workspace.engine.connect() as connection:
        if (last := activity.latest_event(connection)) is None:
            return []
        lately = query.where(own.occurred_at > last - timedelta(days=1)).order_by(own.occurred_at.desc())
        return [row._asdict() for row in connection.execute(lately.limit(LATEST))]
