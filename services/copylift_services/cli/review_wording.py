"""Texts and samples, as the commands for review print them."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from copylift.catalog.queue import Item
    from copylift.catalog.sampling import Sample


def item_lines(item: "Item") -> Iterator[str]:
    yield f"{item.copy_id}  {item.state}  {item.product.product_id}  {item.product.title}"
    label = {"short_title": "short", "artwork": "drawn" if item.drawn else "image"}.get(item.field, "text")
    yield f"  shop: {textwrap.shorten(item.own, 400) or '(none)'}"
    yield f"  {label}: {textwrap.indent(item.text, ' ' * 8).lstrip()}"
    yield from (f"  {finding.kind}: {finding.reason}" for finding in item.findings)


def sample_line(sample: "Sample") -> str:
    head = (
        f"Sample {sample.sample_id} ({sample.drawn:,} of {sample.batch:,} texts; faults: {sample.faults:,})"
    )
    if sample.outcome is None:
        return f"{head} has {sample.unread:,} left to read."
    if sample.outcome == "approved":
        return f"{head} shows at least {sample.bound:.1%} good, so its batch is approved."
    return f"{head} cannot show {sample.threshold:.1%} good. The rest of its batch still waits."
