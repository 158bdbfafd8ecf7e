"""Putting load on a server: wrk for its top rate, and a fixed schedule for its latency."""

import asyncio
import gc
import multiprocessing
import re
import socket
import subprocess
import time
from collections import deque
from contextlib import contextmanager

import numpy as np
import uvloop

SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do requests[#requests + 1] = line:gsub("\\t", "\\r\\n") end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


def top_rate(folder, port, requests, seconds):
    """Requests a second, with 32 connections."""
    (folder / "load.lua").write_text(SCRIPT)
    (folder / "requests").write_bytes(b"\n".join(request.replace(b"\r\n", b"\t") for request in requests))
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", folder / "load.lua", f"http://127.0.0.1:{port}"]
    output = subprocess.check_output([*command, "--", folder / "requests"], text=True)
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s*(\S+)", output)[1])


class Connection(asyncio.Protocol):
    def __init__(self, answered):
        self.answered, self.received = answered, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        if body and len(body) == int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            assert head[9:12] == b"200", self.received
            self.received = b""
            self.answered(self)


class Idle(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.transport.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")


def _stay_idle(listener, started):
    async def run():
        server = await asyncio.get_running_loop().create_server(Idle, sock=listener)
        started.set()
        await server.serve_forever()

    uvloop.run(run())


@contextmanager
def idle_server():
    """Yields the port of a process that answers everything with two bytes."""
    context = multiprocessing.get_context("fork")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        started = context.Event()
        process = context.Process(target=_stay_idle, args=(listener, started))
        process.start()
        try:
            started.wait()
            yield listener.getsockname()[1]
        finally:
            process.kill()


def latencies(port, requests, rate, seconds):
    """In seconds, from when each request was due: a stall counts against all that it holds up."""

    async def run():
        loop, idle, taken = asyncio.get_running_loop(), deque(), []

        def answered(connection):
            taken.append(time.perf_counter() - connection.due)
            idle.appendleft(connection)

        for _ in range(64):
            idle.append((await loop.create_connection(lambda: Connection(answered), "127.0.0.1", port))[1])
        count, began = int(rate * seconds), time.perf_counter()
        for number in range(count):
            due = began + number / rate
            while time.perf_counter() < due or not idle:
                await asyncio.sleep(0.001)  # this wait counts against the server too
            connection = idle.popleft()
            connection.due = due
            connection.transport.write(requests[number % len(requests)])
        while len(taken) < count:
            await asyncio.sleep(0)
        return np.array(taken)

    gc.freeze()
    return uvloop.run(run())
