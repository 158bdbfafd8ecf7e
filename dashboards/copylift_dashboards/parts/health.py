"""Whether views and orders arrive, and join up."""

from collections.abc import Iterator

from copylift.desk import overview
from copylift.desk.overview import Health
from copylift.desk.session import Desk
from copylift_dashboards.parts import figures
from copylift_dashboards.parts.blocks import Tone, checks, draw

TOLERATED = 0.1


def show(desk: Desk) -> None:
    draw(checks(_findings(desk, desk.recent(overview.read_health))))


def _findings(desk: Desk, health: Health) -> Iterator[tuple[Tone, str]]:
    linkage = health.linkage
    if not (linkage.last_view or linkage.last_order):
        yield "plain", "No view or order has arrived yet."
        return
    if fault := linkage.fault():
        yield "bad", fault[1]
    for noun, last in (("view", linkage.last_view), ("order", linkage.last_order)):
        if last and desk.simulated:
            yield "good", f"The last simulated {noun} was on {figures.day(last, desk.shop.zone)}."
        elif last:
            yield "bad" if health.silent else "good", f"The last {noun} was {figures.ago(last)}."
    since = f"since {figures.day(linkage.since)}"
    if linkage.views:
        blind = linkage.views_without_copy / linkage.views
        words = f"{figures.share(1 - blind)} of the {linkage.views:,} views {since} say which text was shown."
        yield "good" if blind <= TOLERATED else "plain", words
    if linkage.orders:
        lost = (linkage.orders_without_visitor + linkage.orders_without_view) / linkage.orders
        words = f"{figures.share(1 - lost)} of the {linkage.orders:,} orders {since} are traced to a view."
        yield "good" if lost <= TOLERATED else "plain", words
    if aside := health.backlog.set_aside:
        yield "bad", f"Live events that could not be loaded, and are set aside: {aside:,}."
