"""Following the test visitor link by link, up to the first that is broken."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import quote

from copylift.errors import NotReadyError
from copylift.serving import probe
from copylift.serving.linkage import Linkage, read_linkage
from copylift.store.workspace import Workspace
from copylift_services.doctor.calls import Answer, BrokenLinkError, call, call_with_new_key
from copylift_services.doctor.ordering import send_order
from copylift_services.doctor.page import Page, read_page

_OTHER_WORKSPACE = (
    "The server may be serving another workspace: give both the same COPYLIFT_HOME or COPYLIFT_DATABASE_URL."
)


@dataclass(frozen=True)
class Link:
    name: str
    state: Literal["ok", "broken", "skipped"]
    detail: str


@dataclass(frozen=True)
class Diagnosis:
    broken: str | None
    """The first link that is."""
    links: list[Link]
    share_without_visitor: float | None
    traffic: Linkage


def examine(workspace: Workspace, url: str, page_url: str | None = None) -> Diagnosis:
    with probe.passing_keys(workspace, "doctor") as (public_key, secret_key):
        links = _Journey(workspace, url.rstrip("/"), page_url, public_key, secret_key).follow()
    traffic = read_linkage(workspace)
    if fault := traffic.fault():
        links.append(Link(f"shoppers' {fault[0]}s", "broken", fault[1]))
    broken = next((link.name for link in links if link.state == "broken"), None)
    return Diagnosis(broken, links, traffic.share_without_visitor, traffic)


class _Journey:
    _visit: probe.Visit
    _shown: dict[str, Any]
    _viewed: probe.Stored

    def __init__(
        self, workspace: Workspace, url: str, page_url: str | None, public_key: str, secret_key: str
    ) -> None:
        self._workspace, self._url, self._page_url = workspace, url, page_url
        self._page, self._public_key, self._secret_key = Page(url, public_key), public_key, secret_key

    def follow(self) -> list[Link]:
        steps = [self.page, self.server, self.copy, self.view, self.order, self.readout]
        links: list[Link] = []
        try:
            for step in steps[not self._page_url :]:
                if links and links[-1].state != "ok":
                    links.append(Link(step.__name__, "skipped", "Not reached."))
                    continue
                try:
                    links.append(Link(step.__name__, "ok", step()))
                except (BrokenLinkError, NotReadyError) as error:
                    links.append(Link(step.__name__, "broken", str(error)))
        finally:
            if hasattr(self, "_visit"):
                probe.forget(self._workspace, self._visit)
        return links

    def page(self) -> str:
        self._page = read_page(self._page_url or "")
        return f"It loads the script, and asks {self._page.service} for the copy of {self._page.product_id}."

    def server(self) -> str:
        try:
            ready = call(f"{self._url}/readyz")
        except BrokenLinkError as error:
            raise BrokenLinkError(f"{error} Start `copylift serve`, or give its address as --url.") from None
        if ready.status != 200:
            ready.expect("status")
        answer = call_with_new_key(f"{self._url}/v1/copy?product_id=-&key={self._public_key}")
        if answer.status == 401:
            raise BrokenLinkError(f"{self._url} does not know a key made just now. {_OTHER_WORKSPACE}")
        answer.expect("copy")
        return f"{self._url} is ready, and serves this workspace."

    def copy(self) -> str:
        visit = self._visit = probe.plan_visit(self._workspace, self._page.product_id)
        product_id = self._page.product_id or visit.product_id
        asked = {"visitor_id": visit.visitor_id, "product_ids": [product_id], "traits": visit.traits}
        shown = self._shown = self._as_page("copy", asked).expect("copy")[0]
        if shown["copy_id"] is None:
            raise BrokenLinkError(
                f"The server has no copy of {product_id}. Import the catalog again, or name the product by "
                "the id or SKU that it has there."
            )
        got = f"The visitor got version {shown['copy_id']} of {visit.product_id}"
        if not visit.experiment:
            return f"{got}."
        if (shown["experiment"], shown["arm"]) != (visit.experiment, visit.arm):
            raise BrokenLinkError(
                f"{got}, but not in arm {visit.arm} of {visit.experiment}, where they belong. If the shop's "
                "own copy was switched on everywhere, `copylift original off` ends that."
            )
        return f"{got}, in arm {visit.arm} of {visit.experiment}."

    def view(self) -> str:
        visit = self._visit
        event = {"event_id": f"{visit.visitor_id}-view", "type": "view", "visitor_id": visit.visitor_id}
        self._as_page("events", event | {"ticket": self._shown["ticket"], "traits": visit.traits}).expect(
            "accepted"
        )
        self._viewed = self._stored("view")
        if self._viewed.copy_id != self._shown["copy_id"]:
            raise BrokenLinkError("The view was stored without the copy version that was shown.")
        return "It was stored, with its copy version."

    def order(self) -> str:
        at = self._viewed.occurred_at + timedelta(milliseconds=1)  # by the server's clock
        way = send_order(self._workspace.settings, self._url, self._secret_key, self._visit, at)
        self._stored("order")
        return f"It was sent {way}, and stored with its visitor."

    def readout(self) -> str:
        visit = self._visit
        counted = probe.count_as_real(self._workspace, visit)
        if counted.credited_to != self._shown["copy_id"]:
            raise BrokenLinkError("The order was not credited to the view. Run `copylift events rebuild`.")
        if counted.readout is None:
            return "The sale would be credited to the copy that was seen. No test of this copy is running."
        if not counted.orders:
            raise BrokenLinkError(
                f"{visit.experiment} would not count the {'visitor' if counted.orders is None else 'order'}. "
                "Check the server's clock against the test's start."
            )
        for finding in counted.readout.health:
            if finding.withholds:
                raise BrokenLinkError(f"The verdict on {visit.experiment} is withheld. {finding.message}")
        return f"{visit.experiment} would count the visitor and their order."

    def _as_page(self, endpoint: str, body: dict[str, Any]) -> Answer:
        page = self._page
        url = f"{page.service}/v1/{endpoint}?key={quote(page.key)}"
        send = call_with_new_key if page.key == self._public_key else call
        return send(url, json.dumps(body).encode(), {"Origin": page.origin} if page.origin else {})

    def _stored(self, kind: str) -> probe.Stored:
        if stored := probe.find_event(self._workspace, self._visit, kind):
            return stored
        raise BrokenLinkError(
            f"The {kind} was acknowledged, but is not in this workspace. {_OTHER_WORKSPACE}"
        )
