"""The kinds of job. Each is a function `(workspace, **arguments)` that returns a dataclass or JSON values.

A job that was killed runs again, so its function must go on from what is stored, and repeat nothing.
Functions are named here and imported only by the process that runs them, which keeps an idle worker small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pkgutil import resolve_name
from typing import Any, Literal

Lane = Literal["watch", "data", "training", "scoring", "upkeep", "notices"]
"""Each lane has a process of its own, so a job waits only for others of its lane."""


@dataclass(frozen=True)
class Kind:
    label: str
    lane: Lane
    function: str
    patience_seconds: float = inf
    """Without a progress report, after which it has failed. For work that waits on another server."""

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] = resolve_name(self.function)
        return function


KINDS = {
    "pull": Kind("Pull events", "data", "copylift.tasks.pulling:pull", 1800),
    "pull_file": Kind("Load a file of events", "data", "copylift.tasks.pulling:pull_file"),
    "refresh": Kind("Refresh the rollups", "data", "copylift.events.rollups:refresh"),
    "watch": Kind("Look at the tests and the data", "watch", "copylift.loop.watching:watch"),
    "advance": Kind("Advance the round", "training", "copylift.tasks.advancing:advance_round"),
    "upload": Kind("Import a file", "data", "copylift.tasks.shop_files:load_upload"),
    "undo_import": Kind("Undo an import", "data", "copylift.tasks.shop_files:undo_import"),
    "export": Kind("Export the live copy", "data", "copylift.tasks.shop_files:export"),
    "change_rules": Kind("Check all copy under new rules", "data", "copylift.tasks.requests:change_rules"),
    "configure_shop": Kind("Credit all orders anew", "data", "copylift.events.configuring:configure_shop"),
    "start_test": Kind("Size and start a test", "data", "copylift.tasks.requests:start_test"),
    "measure_traffic": Kind("Read recent traffic", "scoring", "copylift.tasks.requests:measure_traffic"),
    "score_texts": Kind("Score texts", "scoring", "copylift.tasks.requests:score_texts"),
    "write": Kind("Write descriptions", "training", "copylift.tasks.requests:write"),
    "train_uplift": Kind("Train the uplift model", "training", "copylift.tasks.requests:train_uplift"),
    "demo": Kind("Run the demo", "training", "copylift.tasks.requests:demo"),
    "backup": Kind("Back up", "upkeep", "copylift.tasks.upkeep:back_up"),
    "prune": Kind("Prune old models and jobs", "upkeep", "copylift.tasks.upkeep:prune"),
    "notify": Kind("Send a notice", "notices", "copylift.tasks.sending:send", 600),
}


def kinds_in(lane: Lane) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.lane == lane]
