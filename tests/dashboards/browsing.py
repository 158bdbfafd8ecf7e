"""The real dashboard in a process of its own, and a browser that can reach only loopback."""

import time
from contextlib import contextmanager
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from tests.api.running import free_port

direct = build_opener(ProxyHandler({}))


def await_server(process, port):
    deadline = time.monotonic() + 120
    while True:
        try:
            return direct.open(f"http://127.0.0.1:{port}/healthz").close()
        except (URLError, ConnectionError):
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.1)


@contextmanager
def serving(command, port=None, **environment):
    port = port or free_port()
    process = command.start("dashboard", "--port", port, **environment)
    try:
        await_server(process, port)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        log = "".join(process.communicate())
    assert "Traceback" not in log, log
