"""Running the loop against a simulated shop."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil

from copylift.events.activity import latest_view
from copylift.events.loading import load_events
from copylift.loop.runner import advance
from copylift.loop.standing import Standing
from copylift.serving.exploration import Exploration
from copylift.serving.storefront import Storefront
from copylift.simulation.shop import DAY, OPENING, Shop
from copylift.store.workspace import Workspace

WEEK = 7


@dataclass(frozen=True)
class Traffic:
    workspace: Workspace
    shop: Shop
    visits_a_day: int

    def days_traded(self) -> int:
        """Read from the events, so that a killed simulation goes on from the day it had reached."""
        with self.workspace.engine.connect() as connection:
            latest = latest_view(connection)
        return (latest - OPENING).days + 1 if latest else 0

    def now(self) -> datetime:
        return OPENING + self.days_traded() * DAY

    def advance(self) -> Standing:
        return advance(self.workspace, self.now())

    def trade_week(self) -> None:
        """To the end of the week, or of an exploration's first period if that comes sooner."""
        self.workspace.progress("Simulating shoppers", 0, None)
        first = self.days_traded()
        days = WEEK - first % WEEK
        with self.workspace.engine.connect() as connection:
            if days == WEEK and Exploration.load(connection):
                days = min(days, ceil(self.workspace.settings.explore_period_days))
        events = self.shop.trade(
            Storefront(self.workspace).choose, range(first, first + days), self.visits_a_day
        )
        load_events(self.workspace, [events], "simulated shop")
