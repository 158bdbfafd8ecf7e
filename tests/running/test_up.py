import json
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest

from copylift.settings import Settings
from tests.api.running import free_port, until
from tests.conftest import Command

SUPERVISOR = """
import json, logging.config, sys
from copylift_services import logs
from copylift_services.up import reaper, supervisor
logging.config.dictConfig(logs.configuration())
supervisor.FIRST_WAIT, supervisor.LONGEST_WAIT, reaper.GRACE_SECONDS = 0.01, 0.04, 0.5
supervisor.supervise({name: ["sh", "-c", script] for name, script in json.loads(sys.argv[1]).items()})
"""


def lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def logged(process, message):
    for line in process.stderr:
        if line.startswith("{") and (entry := json.loads(line))["message"] == message:
            return entry
    pytest.fail(f"It ended without logging {message}")


@contextmanager
def ending(process):
    with process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def supervising(**scripts):
    command = [sys.executable, "-c", SUPERVISOR, json.dumps(scripts)]
    return ending(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))


def test_a_service_that_keeps_dying_is_restarted_ever_more_slowly_beside_the_others():
    with supervising(steady="exec sleep 600", frail="exit 1") as up:
        steady = psutil.Process(logged(up, "Started")["service_pid"])
        waits = [logged(up, "A service ended")["restart_seconds"] for _ in range(4)]
        assert waits == [0.01, 0.02, 0.04, 0.04]
        assert lives(steady)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_supervisor(tmp_path, number):
    polite = f"trap 'touch {tmp_path}/asked; exit' TERM; sleep 600 & wait"
    deaf = "trap '' TERM; sleep 600" if number != signal.SIGKILL else "sleep 600; true"
    with supervising(polite=polite, deaf=deaf, last="sleep 0.1; exit 1") as up:
        logged(up, "A service ended")
        until(lambda: sum(child.name() == "sleep" for child in family(up) if lives(child)) >= 2)
        started = family(up)
        up.send_signal(number)
        assert up.wait() == (-number if number == signal.SIGKILL else 0)
        until(lambda: not any(map(lives, started)))
    assert (tmp_path / "asked").exists()


def test_a_service_that_refuses_to_start_stops_the_rest():
    with supervising(steady="exec sleep 600", dashboard="exit 2") as up:
        steady = logged(up, "Started")["service_pid"]
        assert "The dashboard could not start" in up.stderr.read()
        assert not psutil.pid_exists(steady)


def test_the_real_services_come_up_come_back_and_stop(tmp_path):
    def healthy(port):
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/healthz", timeout=5) as reply:
            return reply.status == 200
        return False

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    api = free_port()
    pages = until(lambda: {free_port()} - {api}).pop()
    copylift = Command(Settings(home=tmp_path / "home"))
    with ending(copylift.start("up", "--port", api, "--dashboard-port", pages, "--workers", 1)) as up:
        pids = [logged(up, "Started")["service_pid"] for _ in range(3)]
        until(lambda: healthy(api) and healthy(pages), 180)
        started = family(up)
        psutil.Process(pids[0]).kill()
        assert logged(up, "Started")["service"] == "API"
        until(lambda: healthy(api))
        assert all(lives(psutil.Process(pid)) for pid in pids[1:])

        started += family(up)
        up.terminate()
        assert "Traceback" not in up.stderr.read()
        assert up.wait() == 0
        until(lambda: not any(map(lives, started)))
