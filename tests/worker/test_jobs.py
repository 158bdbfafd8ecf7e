from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from benchmarks.worker_rig import wait_for
from copylift.errors import InputError
from copylift.jobs import claims
from copylift.jobs.notices import read_notices
from copylift.jobs.queue import cancel, enqueue, read_job, read_jobs, retry
from copylift.loop import control
from copylift.loop.standing import read_standing
from copylift.tasks import running
from copylift.tasks.registry import KINDS, Kind
from copylift.tasks.running import run_queued
from tests.worker.conftest import marks
from tests.worker.toys import TOYS


@pytest.mark.parametrize("name", list(KINDS))
def test_every_kind_names_a_function(name):
    assert callable(KINDS[name].load())


def test_a_key_gives_one_job_even_after_it_is_done(rig):
    first = rig.read(enqueue, "mark", {"name": "a"}, key="form 1")
    assert [(job.job_id, job.state, job.result) for job in run_queued(rig.workspace)] == [
        (first.job_id, "done", {"name": "a"})
    ]
    assert rig.read(enqueue, "mark", {"name": "b"}, key="form 1").state == "done"
    assert run_queued(rig.workspace) == []
    assert marks(rig) == ["a"]


def test_racing_runners_do_each_job_once_and_in_order(rig):
    names = [str(number) for number in range(60)]
    for name in names:
        rig.read(enqueue, "mark", {"name": name})
    with ThreadPoolExecutor(4) as pool:
        done = sum(map(len, pool.map(run_queued, [rig.workspace] * 4)))
    assert (done, marks(rig)) == (60, names)


def test_a_failure_backs_off_then_stops_and_tells_once(rig):
    job, minutes, waits = rig.read(enqueue, "fail"), 0, []
    while (job := run_queued(rig.workspace, ["fail"])[0]).pending:
        assert run_queued(rig.workspace) == []
        assert rig.read(read_notices) == []
        waits.append((job.retry_at - rig.clock()) / timedelta(minutes=1))
        rig.set_clock(0, minutes := minutes + waits[-1])
    assert waits == [1, 4, 16, 64]
    assert (job.state, job.attempts) == ("failed", 5)
    (notice,) = rig.read(read_notices)
    assert notice.topic == "failure"
    assert notice.body.startswith("OSError: [Errno 28] No space left")

    assert rig.read(retry, job.job_id).failures == 0
    assert run_queued(rig.workspace, ["fail"])[0].pending


def test_a_persons_wrong_input_fails_at_once_but_a_schedules_is_tried_again(rig):
    rig.read(enqueue, "fail", {"how": "input"}, requested_by="ana")
    rig.read(enqueue, "fail", {"how": "input"})
    theirs, own = run_queued(rig.workspace)
    assert (theirs.state, theirs.error, own.state) == ("failed", "Row 3 has no title.", "queued")
    assert rig.read(read_notices) == []


def test_an_error_keeps_neither_a_secret_nor_a_row(rig):
    rig.read(enqueue, "fail", {"how": "secret"})
    assert run_queued(rig.workspace)[0].error == "ValueError: cannot reach ***"


def test_a_round_that_keeps_failing_pauses_the_loop(rig, monkeypatch):
    monkeypatch.setitem(KINDS, "advance", Kind("Advance", "training", TOYS["fail"].function))
    monkeypatch.setattr(running, "BACK_OFF", [])
    rig.rows("INSERT INTO rounds (round) VALUES (1) RETURNING round")
    rig.read(enqueue, "advance")
    run_queued(rig.workspace, ["advance"])
    assert "No space left" in rig.read(read_standing, rig.clock()).waiting_for
    control.resume(rig.workspace)
    assert rig.read(read_standing, rig.clock()).pauses == []


def test_a_job_that_always_kills_its_process_comes_to_an_end(rig):
    job = rig.read(enqueue, "mark", {"name": "never"})
    for _ in range(running.MOST_ATTEMPTS):
        with claims.holding_locks(rig.workspace.engine) as connection:
            assert claims.claim(connection, ["mark"], rig.clock()).job_id == job.job_id
            assert run_queued(rig.workspace) == []
    assert "out of memory" in run_queued(rig.workspace, ["mark"])[0].error
    assert (rig.read(read_job, job.job_id).state, marks(rig)) == ("failed", [])


def test_a_job_that_hears_nothing_from_its_server_fails_and_is_tried_again(rig, monkeypatch):
    monkeypatch.setitem(KINDS, "hang", Kind("Hang", "data", TOYS["hang"].function, patience_seconds=0.2))
    job = rig.read(enqueue, "hang")
    with running.Runner.open(rig.workspace) as runner, ThreadPoolExecutor(1) as pool:
        pool.submit(runner.run_next, ["hang"])
        try:
            wait_for(runner.must_end, 60)
        finally:
            (rig.workspace.settings.home / "go").touch()
    job = rig.read(read_job, job.job_id)
    assert (job.state, job.failures, "no answer" in job.error) == ("queued", 1, True)


def test_only_a_pending_job_is_cancelled_and_only_a_stopped_one_retried(rig):
    job = rig.read(enqueue, "mark", {"name": "a"})
    rig.read(cancel, job.job_id)
    assert run_queued(rig.workspace) == []
    rig.read(retry, job.job_id)
    run_queued(rig.workspace)
    for change in (cancel, retry):
        with pytest.raises(InputError, match="is done"):
            rig.read(change, job.job_id)
    with pytest.raises(InputError, match="no job"):
        rig.read(cancel, 10**30)
    assert (len(rig.read(read_jobs, "done")), marks(rig)) == (1, ["a"])
