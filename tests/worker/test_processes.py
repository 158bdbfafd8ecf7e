"""The worker as it is run: a process that is killed, stopped, doubled and cut off from its database."""

import json

import psutil
import pytest

from benchmarks.worker_rig import megabytes, wait_for
from copylift.experiments import registry
from copylift.jobs.claims import count_workers
from copylift.jobs.notices import read_notices
from copylift.jobs.queue import cancel, enqueue, read_job, read_jobs
from copylift.simulation.shop import OPENING
from tests.experiments.conftest import Shop, day, event, traffic
from tests.worker.conftest import configure, marks

TOYS = {"command": ("-m", "tests.worker.toys")}


def began(rig, times):
    """The process of the latest beginning, once there have been so many."""
    found = wait_for(lambda: [m for m in marks(rig) if m.startswith("began")][times - 1 :], 120)
    assert len(found) == 1
    return int(found[0].split()[1])


def test_a_job_outlives_a_kill_an_outage_and_a_stop_and_never_runs_twice_at_once(rig):
    configure(
        rig, schedule_advance="off", schedule_backup="off", schedule_prune="off", schedule_refresh="off"
    )
    first = rig.start_worker(**TOYS)
    assert megabytes(first) < 200
    job = rig.read(enqueue, "hang")
    began(rig, 1)
    second = rig.start_worker(**TOYS)

    shop = Shop(rig.workspace)  # its harm is found while training goes on
    shop.start(visitors=50_000, guardrails=["conversion"])
    shop.send(traffic(shop.assigned(4000), {"a": 0.2, "b": 0.1}), event("view", "passer-by", 2.01))
    rig.set_clock((day(3) - OPENING).days)
    wait_for(lambda: rig.read(read_jobs, "done", kind="watch"), 120)
    assert shop.do(registry.get, "t").status == "stopped"
    assert [notice.topic for notice in rig.read(read_notices)] == ["harm"]
    wait_for(lambda: rig.read(read_jobs, "done", kind="notify"), 120)
    assert len(rig.read(read_jobs, kind="watch")) == 1
    assert (len(marks(rig)), rig.read(read_job, job.job_id).task) == (1, "Hanging")

    rig.kill(first)
    lane = began(rig, 2)
    rig.rows(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()"
    )
    assert began(rig, 3) != lane
    assert not psutil.pid_exists(lane)

    lanes = psutil.Process(second.pid).children()
    second.terminate()
    assert second.wait() == 0
    assert psutil.wait_procs(lanes, 30)[1] == [] or all(
        p.status() == "zombie" for p in lanes if p.is_running()
    )
    stopped = rig.read(read_job, job.job_id)
    assert (stopped.state, stopped.attempts, "ended" in marks(rig)) == ("queued", 2, False)
    wait_for(lambda: rig.read(count_workers) == 0, 30)
    assert all(json.loads(line)["level"] for line in rig.log.read_text().splitlines())


@pytest.mark.slow
def test_a_cancelled_job_is_stopped_and_a_worker_keeps_to_its_lanes(rig, copylift):
    rig.start_worker("--lane", "training", **TOYS)
    other, first, second = (rig.read(enqueue, kind) for kind in ("mark", "hang", "hang"))
    lane = began(rig, 1)
    rig.read(cancel, first.job_id)
    assert began(rig, 2) != lane
    (rig.workspace.settings.home / "go").touch()
    wait_for(lambda: rig.read(read_job, second.job_id).state == "done", 120)
    states = {job["job_id"]: job["state"] for job in copylift.json("jobs", "list")}
    assert states == {other.job_id: "queued", first.job_id: "cancelled", second.job_id: "done"}
    assert marks(rig).count("ended") == 1
    assert "Workers running: 1" in copylift.text("jobs", "schedules")
