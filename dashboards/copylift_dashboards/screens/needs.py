"""What waits for a person, the most pressing first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from copylift.catalog.fields import FIELDS, LABELS
from copylift.desk import loop, overview, results, review
from copylift.desk.experiments import OPEN, Seen
from copylift.desk.session import Desk
from copylift_dashboards.parts import figures


@dataclass(frozen=True)
class Need:
    words: str
    verb: str
    page: str
    where: Mapping[str, str] = field(default_factory=dict)


def find_needs(desk: Desk, tests: list[Seen]) -> Iterator[Need]:
    health = desk.recent(overview.read_health)
    if health.original_since:
        words = "The emergency switch is on, so everybody sees the shop's own copy."
        yield Need(words, "Look", "data", {"view": "Shop"})
    for test in tests:
        if test.experiment.status in OPEN and (words := _of_test(desk, test)):
            yield Need(words, "Decide", "result", {"test": test.key})
    if not desk.simulated and (health.silent or health.linkage.fault()):
        yield Need("Views or orders are not arriving as they should.", "Look", "data", {"view": "Events"})
    tally = desk.recent(review.read_tally)
    for name in FIELDS:
        if waiting := tally.count("waiting", name):
            words = (
                f"{figures.counted(waiting, LABELS[name])} {'waits' if waiting == 1 else 'wait'} for review."
            )
            yield Need(words, "Review", "review", {"field": name})
    if review.read_facts(desk):
        yield Need(
            "Facts read from images wait to be confirmed.", "Review", "review", {"view": "Facts from images"}
        )
    if loop.read_where(desk).pauses:
        yield Need("The loop is paused.", "Look", "loop")
    if health.failed_jobs:
        yield Need(
            f"{figures.counted(health.failed_jobs, 'job')} failed in the last day.",
            "Look",
            "loop",
            {"view": "Jobs"},
        )
    for test in tests:
        if test.experiment.status == "draft":
            yield Need(f"“{test.key}” is a draft.", "Start", "result", {"test": test.key})


def _of_test(desk: Desk, test: Seen) -> str:
    readout = results.read_result(desk, test)
    if readout.verdict == "withheld":
        return f"The data of “{test.key}” have a fault."
    if readout.harms:
        return f"“{test.key}” is doing harm."
    if test.experiment.plan.holdout or readout.verdict == "wait":
        return ""
    return (
        f"“{test.key}” has {'a winner to ship' if readout.verdict == 'ship' else 'ended without a winner'}."
    )
