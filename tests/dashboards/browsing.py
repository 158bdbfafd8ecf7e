"""The real dashboard in a process of its own."""

from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

from tests.api.running import free_port, until

direct = build_opener(ProxyHandler({}))


def await_server(process, port):
    def answers():
        assert process.poll() is None, process.communicate()
        with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/healthz"):
            return True

    until(answers)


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
