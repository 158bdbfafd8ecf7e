import os
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.errors import InputError
from copylift.events.configuring import configure_shop
from copylift.jobs.notices import read_notices
from copylift.jobs.queue import enqueue
from copylift.jobs.schedules import next_tick, queue_due, read_schedules, start_schedules
from copylift.loop.history import read_status
from copylift.settings import read_settings
from copylift.tasks.pulling import pull
from copylift.tasks.running import run_queued
from tests.worker.conftest import configure

HEADER = "event_id,timestamp,visitor_id,type,product_id\n"


def ticks(cron, zone, start, days):
    found, end = [], start + timedelta(days=days)
    while (start := next_tick(cron, zone, start)) < end:
        found.append(start.astimezone(ZoneInfo(zone)))
    return found


@pytest.mark.parametrize("change", [datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 10, 27, tzinfo=UTC)])
def test_a_nightly_job_runs_once_when_the_clocks_change(change):
    days = Counter(
        tick.date() for tick in ticks("30 2 * * *", "Europe/Berlin", change - timedelta(days=2), 4)
    )
    assert set(days.values()) == {1}
    assert change.date() in days


def test_weekdays_are_numbered_as_in_cron():
    found = ticks("0 9 * * 1", "America/Los_Angeles", datetime(2024, 1, 1, tzinfo=UTC), 21)
    assert [f"{tick:%A %H}" for tick in found] == ["Monday 09"] * 3


@given(st.integers(0, 6 * 60), st.sampled_from(["30 2 * * *", "*/15 * * * *", "5 * * * *", "10,40 2 * * 0"]))
def test_the_next_tick_is_always_ahead_through_a_repeated_hour(minutes, cron):
    now = datetime(2024, 10, 26, 22, tzinfo=UTC) + timedelta(minutes=minutes)
    assert now < next_tick(cron, "Europe/Berlin", now) <= now + timedelta(days=7, hours=1)


@pytest.mark.parametrize("line", ["daily", "61 * * * *", "* * *", "0 0 31 2 *"])
def test_a_wrong_schedule_is_named(monkeypatch, tmp_path, line):
    monkeypatch.setenv("COPYLIFT_HOME", str(tmp_path))
    monkeypatch.setenv("COPYLIFT_SCHEDULE_BACKUP", line)
    with pytest.raises(InputError, match=r"COPYLIFT_SCHEDULE_BACKUP .* five cron fields"):
        read_settings()


def test_missed_ticks_queue_one_job_among_all_workers_and_none_behind_it(rig):
    configure(rig, schedule_backup="off", schedule_prune="off", schedule_advance="off")
    configure_shop(rig.workspace, time_zone="Asia/Kolkata")

    def tick(_=None):
        return [job.kind for job in rig.read(queue_due, rig.workspace.settings, rig.clock())]

    rig.read(start_schedules, rig.workspace.settings, rig.clock())
    due = {one.name: one.due_at for one in rig.read(read_schedules, rig.workspace.settings, rig.clock())}
    assert (due["watch"] - rig.clock(), due["pull"], due["backup"]) == (timedelta(minutes=35), None, None)
    assert tick() == []
    rig.set_clock(30)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(kind for kinds in pool.map(tick, range(4)) for kind in kinds) == ["refresh", "watch"]
    rig.set_clock(31)
    assert tick() == []
    assert {job.state for job in run_queued(rig.workspace)} == {"done"}
    assert (sorted(tick()), tick()) == (["refresh", "watch"], [])


def test_a_clock_that_was_ahead_silences_no_schedule(rig):
    for day in (400, 0):
        rig.set_clock(day)
        rig.read(start_schedules, rig.workspace.settings, rig.clock())
    rig.set_clock(1)
    assert len(rig.read(queue_due, rig.workspace.settings, rig.clock())) == 5


def test_each_finished_file_is_loaded_once_and_a_broken_one_holds_up_no_other(rig):
    configure(rig, source_folder="events")

    def write(name, text, settled=True):
        (rig.folder / name).write_text(text)
        if settled:
            os.utime(rig.folder / name, (0, 0))

    def view(number):
        return f"e{number},2024-01-01T10:00:00Z,v1,view,p1\n"

    write("a broken one.csv", "no,such,columns\n1,2,3\n")
    write(os.fsdecode(b"b 100% \xe4.csv"), HEADER + view(1) + "e2,never,v1,view,p1\n")
    write("c.csv", HEADER + view(3), settled=False)
    write("d.csv.part", HEADER + view(4))
    assert pull(rig.workspace)["files"] == 2
    assert [job.state for job in run_queued(rig.workspace, ["pull_file"])] == ["queued", "done"]
    assert "1 rows" in rig.read(read_notices)[0].body
    for report in rig.folder.glob("*.rejected.csv"):
        os.utime(report, (0, 0))
    assert (pull(rig.workspace)["files"], read_status(rig.workspace).views) == (0, 1)

    write("c.csv", HEADER + view(3) + view(5))
    pull(rig.workspace)
    run_queued(rig.workspace, ["pull_file"])
    assert read_status(rig.workspace).views == 3

    for days, queued in ((0, 0), (2, 1)):
        failed_at = rig.clock() - timedelta(days=days)
        rig.rows(
            f"UPDATE jobs SET state = 'failed', finished_at = '{failed_at}' WHERE job_id = 1 RETURNING 1"
        )
        assert pull(rig.workspace)["files"] == queued


def test_a_query_is_pulled_from_where_it_stopped(rig, tmp_path):
    configure(rig, source_url=f"sqlite:///{tmp_path}/shop.db", source_query="SELECT * FROM tracking")
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop:
        shop.execute(f"CREATE TABLE tracking ({HEADER})")
        for number in (1, 2):
            shop.execute(
                f"INSERT INTO tracking VALUES ('e{number}', '2024-01-01T10:00:00Z', 'v', 'view', 'p')"
            )
            rig.read(enqueue, "pull")
            assert [job.result["added"] for job in run_queued(rig.workspace)] == [1]
