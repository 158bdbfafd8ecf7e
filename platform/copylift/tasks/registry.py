"""The kinds of job. Each is a function `(workspace, **arguments)` that returns a dataclass or JSON values.

A job that was killed runs again, so its function must go on from what is stored, and repeat nothing.
Functions are named here and imported only by the process that runs them, which keeps an idle worker small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

Lane = Literal["watch", "data", "training", "scoring", "upkeep", "notices"]
"""Each lane has a process of its own, so a job waits only for others of its lane."""


@dataclass(frozen=True)
class Kind:
    label: str
    lane: Lane
    function: str

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] = resolve_name(self.function)
        return function


KINDS = {
    "pull": Kind("Pull events", "data", "copylift.tasks.pulling:pull"),
    "pull_file": Kind("Load a file of events", "data", "copylift.tasks.pulling:pull_file"),
    "refresh": Kind("Refresh the rollups", "data", "copylift.events.rollups:refresh"),
    "watch": Kind("Look at the tests and the data", "watch", "copylift.loop.watching:watch"),
    "advance": Kind("Advance the round", "training", "copylift.tasks.advancing:advance_round"),
    "backup": Kind("Back up", "upkeep", "copylift.tasks.upkeep:back_up"),
    "prune": Kind("Prune old models and jobs", "upkeep", "copylift.tasks.upkeep:prune"),
    "notify": Kind("Send a notice", "notices", "copylift.tasks.sending:send"),
}


def kinds_in(lane: Lane) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.lane == lane]
