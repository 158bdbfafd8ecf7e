import email
import email.policy
import socket

import pytest
import sqlalchemy as sa
from aiosmtpd.controller import Controller

from benchmarks.half_year import webhook
from copylift.jobs.notices import read_notices, tell
from copylift.tasks import running
from copylift.tasks.running import run_queued
from tests.worker.conftest import configure


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def hook():
    server = webhook(received := [])
    yield f"json://127.0.0.1:{server.server_port}", received
    server.shutdown()
    server.server_close()


class Mailbox(list):
    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def test_a_retry_reaches_only_the_address_that_was_down_and_text_stays_text(rig, hook, caplog):
    (address, received), port, mailbox = hook, free_port(), Mailbox()
    mail = f"mailto://127.0.0.1:{port}?from=copylift@shop.example&to=team@shop.example&cto=1"
    configure(rig, notify_urls=[mail, address], dashboard_url="https://copylift.shop.example")
    for _ in range(2):
        rig.read(tell, "harm", "t", "The test <!channel>\nBcc: x@y.example did harm", "<script>Größe & more")
    (job,) = run_queued(rig.workspace)
    assert job.pending
    assert job.error.startswith("Address 1 of notify_urls did not take")
    assert "team@shop.example" not in caplog.text

    server = Controller(mailbox, hostname="127.0.0.1", port=port)
    server.start()
    try:
        rig.set_clock(0, 1)
        assert [job.result for job in run_queued(rig.workspace)] == [1]
    finally:
        server.stop()
    (posted,), (letter,) = received, mailbox
    assert posted["type"] == "failure"
    assert posted["message"] == "«script»Größe & more\nhttps://copylift.shop.example/experiments"
    assert letter["Subject"] == "copylift: The test «!channel» Bcc: x@y.example did harm"
    assert (letter.get_content_type(), "Größe & more" in letter.get_content()) == ("text/plain", True)


def test_a_notice_that_cannot_be_sent_breeds_no_others(rig, monkeypatch):
    monkeypatch.setattr(running, "BACK_OFF", [])
    configure(rig, notify_urls=["nosuch://token"])
    rig.read(tell, "review", "1", "Texts wait", "Read them.")
    (job,) = run_queued(rig.workspace)
    assert (job.state, "token" in job.error) == ("failed", False)
    assert [notice.topic for notice in rig.read(read_notices)] == ["failure", "review"]


def test_old_notices_are_not_sent_when_a_worker_first_starts(rig, hook):
    configure(rig, notify_urls=[hook[0]])
    rig.read(tell, "review", "1", "Old", "Read them.")
    rig.read(sa.Connection.exec_driver_sql, "UPDATE notices SET created_at = now() - interval '9 days'")
    rig.read(tell, "review", "2", "New", "Read them.")
    run_queued(rig.workspace)
    assert [posted["title"] for posted in hook[1]] == ["copylift: New"]
