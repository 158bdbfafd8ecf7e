"""The management process: it serves an inherited socket until it is idle, or its server is gone."""

import os
import socket
import sys
import time

import uvicorn

from copylift_services import logs

IDLE_SECONDS = 600  # then the memory of torch and of large readouts goes back
NICENESS = 10  # copy requests come first


class _Server(uvicorn.Server):
    parent = os.getppid()
    busy_at, answered = time.monotonic(), 0

    async def on_tick(self, counter: int) -> bool:
        state = self.server_state
        if state.tasks or state.total_requests != self.answered:
            self.busy_at, self.answered = time.monotonic(), state.total_requests
        idle = time.monotonic() - self.busy_at > IDLE_SECONDS
        return await super().on_tick(counter) or idle or os.getppid() != self.parent


if __name__ == "__main__":
    os.nice(NICENESS)  # before the imports, which take a second
    config = uvicorn.Config(
        "copylift_services.management.app:create_app",
        factory=True,
        log_config=logs.configuration(),
        log_level="warning",
        ws="none",
    )
    _Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
