"""Sending notices to Slack, email, a webhook or whatever else Apprise can reach."""

import hashlib
import logging
from datetime import UTC, datetime, timedelta

import apprise
import sqlalchemy as sa

from copylift.errors import InputError, UnavailableError
from copylift.jobs.notices import Topic
from copylift.settings import Settings
from copylift.store.schema.jobs import notices
from copylift.store.workspace import Workspace

STALE = timedelta(days=3)
"""A worker's first start must not send all that happened before it."""
PAGES = {
    "review": "review",
    "verdict": "experiments",
    "harm": "experiments",
    "failure": "loop",
    "data": "loop",
}
TYPES = {
    "harm": apprise.NotifyType.FAILURE,
    "failure": apprise.NotifyType.FAILURE,
    "data": apprise.NotifyType.WARNING,
}
# Chat services read <!channel> and <url|words> as commands, and a key or a file's name may hold them.
PLAIN = str.maketrans("<>", "«»")

logging.getLogger("apprise").disabled = True  # it quotes URLs, which hold tokens


def send(workspace: Workspace, notice_id: int) -> int:
    """Gives the number of addresses that it reached."""
    own, sent, missed = notices.c.notice_id == notice_id, 0, []
    with workspace.engine.connect() as connection:
        notice = connection.execute(sa.select(notices).where(own)).first()
    if notice is None or notice.created_at < datetime.now(UTC) - STALE:
        return 0
    for place, url in enumerate(workspace.settings.notify_urls):
        digest = hashlib.sha256(f"{notice_id} {url.get_secret_value()}".encode()).hexdigest()[:8]
        if digest in notice.sent_to:
            continue
        try:
            send_to(workspace.settings, place, notice.topic, notice.title, notice.body)
        except (InputError, UnavailableError) as error:
            missed.append(str(error))
            continue
        sent += 1
        with workspace.engine.begin() as connection:
            reached = sa.func.array_append(notices.c.sent_to, digest)
            connection.execute(notices.update().where(own).values(sent_to=reached))
    if missed:
        raise UnavailableError(" ".join(missed))
    return sent


def send_to(settings: Settings, place: int, topic: Topic, title: str, body: str) -> None:
    """To one of the `notify_urls`, without the database."""
    sender, named = apprise.Apprise(), f"Address {place + 1} of notify_urls"
    if not sender.add(settings.notify_urls[place].get_secret_value()):
        raise InputError(
            f"{named} is not a URL that Apprise knows, such as slack://, mailtos:// or jsons://."
        )
    link = f"\n{str(settings.dashboard_url).rstrip('/')}/{PAGES[topic]}" if settings.dashboard_url else ""
    if not sender.notify(
        body.translate(PLAIN) + link,
        " ".join(f"copylift: {title}".translate(PLAIN).split()),
        TYPES.get(topic, apprise.NotifyType.INFO),
        apprise.NotifyFormat.TEXT,
    ):
        raise UnavailableError(f"{named} did not take the notice. Check it with `copylift notices test`.")
