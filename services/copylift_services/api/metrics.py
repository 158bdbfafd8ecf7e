"""Prometheus metrics. A worker counts in plain integers, and leaves its totals in a file for the others."""

import fcntl
import uuid
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import msgspec
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

BOUNDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5)
GAUGES = {
    "database_up": "Whether the database has answered in the last three seconds",
    "copy_age_seconds": "Since the copy in memory was last known to be current",
    "products": "Products in memory",
    "original_only": "Whether every visitor gets the shop's own copy",
    "inbox_events": "Events that are committed, and not yet in the events table",
    "inbox_set_aside_events": "Events that are committed, and could not be loaded",
}

Totals = dict[tuple[str, ...], float]


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._file = folder / uuid.uuid4().hex  # a dead worker's stays, so that no total falls
        self._file.touch()
        self._requests: dict[tuple[str, int, int], list[float]] = {}
        self._events: Counter[str] = Counter(accepted=0, rejected=0)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        totals = self._requests.setdefault((route, status, bisect_left(BOUNDS, seconds)), [0, 0.0])
        totals[0] += 1
        totals[1] += seconds

    def count_events(self, accepted: int, rejected: int) -> None:
        self._events.update(accepted=accepted, rejected=rejected)

    def share(self) -> None:
        """In place, since replacing a file makes ext4 write it to disk at once. Totals never get shorter."""
        with self._file.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(msgspec.msgpack.encode(self._totals()))

    def render(self, gauges: Mapping[str, float]) -> bytes:
        """From the files alone, or a total could fall when the next scrape reaches another worker."""
        totals: Counter[tuple[str, ...]] = Counter()
        for path in self._file.parent.iterdir():
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                if content := file.read():
                    totals.update(msgspec.msgpack.decode(content, type=Totals))
        return generate_latest(_Collector(totals, gauges))

    def _totals(self) -> Totals:
        totals: Totals = {("events", outcome): count for outcome, count in self._events.items()}
        for (route, status, place), (count, seconds) in self._requests.copy().items():
            parts = {("requests", route, str(status)): count, ("bucket", route, str(place)): count}
            for key, value in (parts | {("seconds", route): seconds}).items():
                totals[key] = totals.get(key, 0) + value
        return totals


@dataclass
class _Collector:
    totals: Counter[tuple[str, ...]]
    gauges: Mapping[str, float]

    def collect(self) -> Iterator[Metric]:
        counters = {
            "requests": CounterMetricFamily("copylift_requests", "Requests", labels=["route", "status"]),
            "events": CounterMetricFamily("copylift_events", "Events that were sent", labels=["outcome"]),
        }
        times = HistogramMetricFamily("copylift_request_seconds", "Time to answer", labels=["route"])
        for (kind, *labels), value in sorted(self.totals.items()):
            if kind in counters:
                counters[kind].add_metric(labels, value)
            elif kind == "seconds":
                counts = (self.totals["bucket", labels[0], str(place)] for place in range(len(BOUNDS) + 1))
                buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(counts), strict=True)
                times.add_metric(labels, list(buckets), value)
        yield from (*counters.values(), times)
        for name, level in self.gauges.items():
            yield GaugeMetricFamily(f"copylift_{name}", GAUGES[name], level)
