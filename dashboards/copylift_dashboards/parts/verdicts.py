"""A test's readout in a manager's words. Pages and the shared report all draw from here."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from copylift.catalog.fields import LABELS
from copylift.desk.results import leading, reported_lift, shipped_or_leading
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Readout, Slice
from copylift.experiments.results import Result
from copylift_dashboards.parts import blocks, figures
from copylift_dashboards.parts.blocks import Tone
from copylift_dashboards.parts.spans import Span

GUARDRAILS = {"harmed": "harmed", "safe": "no harm", "undecided": "harm not ruled out"}


def tags(test: Experiment) -> list[Markup]:
    plan = test.plan
    kind = "holdout" if plan.holdout else f"{LABELS[plan.field]}s" if plan.tests_copy else "your own change"
    tone: Tone = "good" if test.status in ("running", "shipped") else "plain"
    return [blocks.tag(test.status.replace("_", " "), tone), blocks.tag(kind)]


def worth(readout: Readout) -> str:
    """Such as "+8.1% sales per view, about +$12,300 a month"."""
    if (result := leading(readout)) is None or result.lift is None:
        return ""
    lift = f"{figures.change(reported_lift(readout, result))} {figures.metric_label(result.metric).lower()}"
    money = readout.money
    return f"{lift}, about {figures.gain(money.amount, money.currency)} a month" if money else lift


def headline(test: Experiment, readout: Readout) -> tuple[str, Tone]:
    gained = f": {worth(readout)}" if worth(readout) else ""
    control, verdict = test.plan.arm_names[0], readout.verdict
    if test.status == "draft":
        return "This test has not started", "plain"
    if test.status == "shipped":
        if verdict == "ship" and readout.winner == test.shipped_arm:
            return f"“{test.shipped_arm}” has shipped{gained}", "good"
        return f"“{test.shipped_arm}” was shipped without winning a test", "plain"
    if test.status == "rolled_back":
        return f"“{test.shipped_arm}” was shipped, and then rolled back", "plain"
    if verdict == "withheld":
        return "No verdict: the data have a fault", "bad"
    if test.plan.holdout:
        return _of_holdout(test, readout, gained)
    if test.status == "discarded":
        return f"Nothing shipped, and “{control}” stays", "plain"
    if verdict == "ship":
        return f"Yes, ship “{readout.winner}”{gained}", "good"
    if verdict == "keep":
        return f"No, keep “{control}”", "bad"
    until = f" until about {figures.day(readout.wait_until)}" if readout.wait_until else " for more visitors"
    return f"Not yet: wait{until}", "plain"


def _of_holdout(test: Experiment, readout: Readout, gained: str) -> tuple[str, Tone]:
    result, ended = leading(readout), test.stopped_at and figures.day(test.stopped_at, readout.time_zone)
    if readout.verdict == "ship":
        return (f"Until {ended}, it was earning{gained}" if ended else f"Yes, it is earning{gained}"), "good"
    if result and tone_of(test, result) == "bad":
        return f"{f'Until {ended}, it was' if ended else 'No, it is'} losing{gained}", "bad"
    return (
        "The holdout ended without an answer" if ended else "Too early to say whether it is earning"
    ), "plain"


def answer(test: Experiment, readout: Readout) -> Markup:
    words, tone = headline(test, readout)
    reasons = figures.in_page_terms(readout.sentence).removeprefix("No verdict. ")
    if readout.verdict == "ship":
        reasons = _why_ship(readout)
    elif test.status in ("shipped", "rolled_back", "discarded"):
        reasons = f"The verdict at the time: {reasons}"
    said = blocks.answer(words, "" if test.status == "draft" else reasons, tone)
    harms = [figures.in_page_terms(harm) for harm in readout.harms if has_figures(readout)]
    return blocks.joined([said, blocks.checks(("bad", harm) for harm in harms) if harms else ""])


def has_figures(readout: Readout) -> bool:
    """Figures from faulty data would pass for a result."""
    return readout.enrolled > 0 and readout.verdict != "withheld"


def _why_ship(readout: Readout) -> str:
    """The library's sentence would repeat the headline and the tiles."""
    guards = [one for one in readout.guardrails if one.result.arm == readout.winner]
    open_ones = [
        figures.metric_label(one.result.metric).lower() for one in guards if one.state == "undecided"
    ]
    words = f"Over {readout.visitors:,} visitors, the lift is too large to be chance."
    if open_ones:
        return f"{words} Harm to {' and '.join(open_ones)} is neither shown nor ruled out."
    return f"{words} No guardrail is harmed." if guards else words


def tiles(test: Experiment, readout: Readout) -> Markup:
    (result, money), found = shipped_or_leading(test, readout), []
    early = ", provisional" if readout.provisional else ""
    if result:
        ends = (
            f"likely {figures.between(result.lift_interval)}" if result.lift_interval else "not enough data"
        )
        found.append(
            (
                figures.metric_label(result.metric) + early,
                figures.change(reported_lift(readout, result)),
                ends,
            )
        )
    if money:
        low, high = (figures.gain(end, money.currency) for end in money.interval)
        found.append(
            (f"Revenue a month{early}", figures.gain(money.amount, money.currency), f"likely {low} to {high}")
        )
    planned = f"of {readout.planned_visitors:,} planned" if readout.planned_visitors else "no planned size"
    found.append(
        ("Visitors counted", f"{readout.visitors:,}", f"{planned}; {readout.enrolled:,} have entered")
    )
    return blocks.tiles(found)


def tone_of(test: Experiment, result: Result) -> Tone:
    if not (result.significant and result.effect):
        return "plain"
    return "good" if result.effect * test.plan.measured[result.metric].direction > 0 else "bad"


def _arm(test: Experiment, result: Result) -> str:
    return f" · {result.arm}" if len(test.plan.arms) > 2 else ""


def metric_spans(test: Experiment, readout: Readout, currency: str | None) -> list[Span]:
    roles = [
        (result, "decides the test" * (result.metric == test.plan.primary)) for result in readout.results
    ]
    roles += [(one.result, f"guardrail: {GUARDRAILS[one.state]}") for one in readout.guardrails]
    spans = []
    for result, role in roles:
        metric = test.plan.measured[result.metric]
        before, after = (
            figures.metric_value(value, metric, currency) for value in (result.control, result.treatment)
        )
        spans.append(
            Span(
                figures.metric_label(result.metric) + _arm(test, result),
                " · ".join(filter(None, [f"{before} → {after}", role])),
                reported_lift(readout, result),
                result.lift_interval,
                tone_of(test, result),
            )
        )
    return spans


def slice_spans(test: Experiment, slices: Sequence[Slice]) -> list[Span]:
    return [
        Span(
            one.value + _arm(test, result),
            figures.counted(one.visitors, "visitor"),
            result.lift,
            result.lift_interval,
            tone_of(test, result),
        )
        for one in slices
        for result in one.results
    ]


def breakdowns(readout: Readout) -> dict[str, list[Slice]]:
    found: dict[str, list[Slice]] = {}
    for one in readout.segments:
        found.setdefault(one.dimension, []).append(one)
    return found | ({"product category": readout.categories} if readout.categories else {})


def health(readout: Readout) -> Iterator[tuple[Tone, str]]:
    failed = {finding.check for finding in readout.health}
    yield from (("bad", figures.in_page_terms(finding.message)) for finding in readout.health)
    if not readout.enrolled:
        yield "plain", "No visitor has entered yet, so there is nothing to check."
        return
    split = ", ".join(f"{count:,} in “{arm}”" for arm, count in readout.arms.items())
    passed = {
        "sample_ratio": f"Visitors are split as planned: {split}.",
        "wrong_arm": "Every visitor was logged in the arm that they were given.",
        "mixed_arms": "Nobody saw two arms.",
        "stalled": "Views and orders have not stalled.",
        "imbalance": "Nothing shows that the arms' visitors differed before the test.",
    }
    yield from (("good", words) for check, words in passed.items() if check not in failed)


def method(readout: Readout) -> str:
    until = f" The data reach {figures.moment(readout.data_until, readout.time_zone)} ({readout.time_zone})."
    corrected = " The winner's lift is corrected for stopping on a high." if readout.corrected_lift else ""
    return (
        f"A visitor counts {figures.counted(readout.window_days, 'day')} after they enter, once their orders "
        f"are in. The ranges allow for looking every day: a change that does nothing ships at most "
        f"{figures.share(readout.false_ship_rate)} of the time.{corrected}"
        f"{until if readout.data_until else ''}"
    )
