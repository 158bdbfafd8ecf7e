"""Numbers, times and the library's sentences, as a manager reads them."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from copylift.experiments import wording
from copylift.experiments.metrics import Metric

NONE = "–"
SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
METRICS = {
    "rpm": "Sales per view",
    "sales_per_visitor": "Sales per visitor",
    "conversion": "Visitors who buy",
    "add_to_cart": "Visitors who add to cart",
    "refund_rate": "Refund rate",
}
# The library's messages name commands and options. A page has other remedies.
REMEDIES = {
    r"Run `copylift import catalog FILE`": "Upload your products under Data and settings",
    r"Run `copylift uplift train`": "Train one on the Model page",
    r"Run `copylift export`": "Export under Data and settings",
    r"`copylift experiment list` shows": "The Experiments page shows",
    r" To overrule it, use --arm NAME --force\.": "",
    r", or raise --max-age": "",
    r": `copylift shop set --currency USD`": "",
    r"Add or rename the column or, where the command takes it, use --map \S+": "Say below which is which.",
    r"Pass --dates dmy or --dates mdy": "Choose the order of dates, and import it again",
    r"Run `copylift shop set --time-zone .* pass --time-zone": "Choose their zone, and import it again",
    r"use --format table or --format merchant": "export a table or a Merchant feed",
    r"of `serve` as --server": "of copylift's service",
    r"which takes --drawn": "which takes “The generated ones”",
    r"Load some with `copylift import counts`.*import events`": "Connect them under Data and settings",
    r"Choose one with --format": "Choose one",
    r" `copylift review` shows the ways to give it\.": "",
    r", with `copylift loop approve`": "",
    r"runs `copylift loop resume`": "resumes it",
    r"with `copylift loop resume`": "with Resume",
    r"`copylift review list[^`]*`": "the Review page",
    r"/\S*/uploads/[0-9a-f]+/": "",
    r"\bRPM\b": "sales per view",
}


def in_page_terms(message: str) -> str:
    for command, remedy in REMEDIES.items():
        message = re.sub(command, remedy, message)
    return message


def change(share: float | None) -> str:
    return NONE if share is None else wording.percent(share).replace("-", "−", 1)


def between(ends: tuple[float, float] | None) -> str:
    return f"{change(ends[0])} to {change(ends[1])}" if ends else NONE


def share(value: float | None) -> str:
    return NONE if value is None else f"{value:.1%}".replace(".0%", "%")


def count(number: float | None) -> str:
    return NONE if number is None else f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def digits(value: float | None) -> str:
    """Three that matter."""
    if value is None:
        return NONE
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}").replace("-", "−", 1)


def money(amount: float, currency: str | None) -> str:
    size = abs(amount)
    return _in(currency, "−" if amount < 0 else "", f"{size:,.0f}" if size >= 1000 else f"{size:.2f}")


def gain(amount: float, currency: str | None) -> str:
    """An estimate, to three digits."""
    return _in(currency, "−" if amount < 0 else "+", f"{float(f'{abs(amount):.3g}'):,.0f}")


def _in(currency: str | None, sign: str, number: str) -> str:
    if currency in SYMBOLS:
        return f"{sign}{SYMBOLS[currency]}{number}"
    return f"{sign}{number}\N{NO-BREAK SPACE}{currency}" if currency else f"{sign}{number}"


def metric_label(name: str) -> str:
    words = METRICS.get(name) or name.removeprefix("event:").replace("_", " ")
    return words[0].upper() + words[1:]


def metric_value(value: float | None, metric: Metric, currency: str | None) -> str:
    if value is None:
        return NONE
    if metric.total == "revenue":
        return money(value, currency)
    return f"{value:.2%}" if metric.any or metric.total == "refunded_orders" else digits(value)


def day(when: date, zone: str = "UTC") -> str:
    local = when.astimezone(ZoneInfo(zone)) if isinstance(when, datetime) else when
    return f"{local.day} {local:%b %Y}"


def moment(when: datetime | None, zone: str) -> str:
    return NONE if when is None else f"{day(when, zone)}, {when.astimezone(ZoneInfo(zone)):%H:%M}"


def ago(when: datetime) -> str:
    seconds = (datetime.now(UTC) - when).total_seconds()
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"
