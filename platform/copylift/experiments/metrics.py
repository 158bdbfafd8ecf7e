"""Metrics, as a total of each visitor, alone or over another."""

import re
from typing import Annotated, Literal

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

ORDER_TOTALS = ("orders", "units", "revenue", "refunded_orders")
EVENT_TOTALS = {"views": ("count", "view"), "impressions": ("count", "impression")}
BEFORE = "before:"
RETURNING = "returning"


def event_total(total: str) -> tuple[str, str]:
    """What a total adds up, and of which type of event."""
    measure, _, event = total.partition(":")
    return EVENT_TOTALS.get(total, (measure, event))


def _known_total(total: str) -> str:
    if re.fullmatch(r"(count|quantity|amount):(order|refund|exposure)", total):
        raise ValueError(f"{total!r} is not a total: orders are added up as {', '.join(ORDER_TOTALS)}")
    if total in (*ORDER_TOTALS, *EVENT_TOTALS) or re.fullmatch(r"(count|quantity|amount):.+", total):
        return total
    raise ValueError(
        f"{total!r} is not a total: use {', '.join((*EVENT_TOTALS, *ORDER_TOTALS))}, "
        "or count:EVENT, quantity:EVENT or amount:EVENT for an event of your own"
    )


Total = Annotated[str, AfterValidator(_known_total)]


class Metric(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    total: Total
    per: Total | None = None
    """The denominator; without one, the metric is a mean over visitors."""
    any: bool = False
    """Count each visitor as 1 or 0, by whether their total is above zero."""
    cap: float | None = Field(default=None, gt=0.5, lt=1)
    """The quantile at which heavy visitors are scaled down."""
    better: Literal["higher", "lower"] = "higher"

    @property
    def totals(self) -> tuple[str, ...]:
        return (self.total,) if self.per is None else (self.total, self.per)

    @property
    def direction(self) -> int:
        return 1 if self.better == "higher" else -1

    def sides(self, caps: list[float] | None = None, prefix: str = "") -> list[pl.Expr]:
        """A visitor's numerator and denominator."""
        sides = [pl.col(prefix + total).cast(pl.Float64) for total in self.totals]
        if self.any:
            sides[0] = (sides[0] > 0).cast(pl.Float64)
        return with_denominator(capped(sides, caps) if caps else sides)

    def caps(self, visitors: pl.DataFrame) -> list[float] | None:
        if self.cap is None:
            return None
        sides = self.sides()[: len(self.totals)]
        return [cap_at(visitors.select(side).to_series(), self.cap) for side in sides]

    def row(self, caps: list[float] | None = None) -> list[pl.Expr]:
        """The numerator and denominator, then the covariates from before the test."""
        history = [pl.col(BEFORE + "views"), pl.col(RETURNING)]
        return [*self.sides(caps), *self.sides(caps, BEFORE), *history]


ROW_WIDTH = 6

BUILT_IN = {
    "rpm": Metric(total="units", per="views"),
    "revenue_per_view": Metric(total="revenue", per="views"),
    "revenue_per_visitor": Metric(total="revenue"),
    "sales_per_visitor": Metric(total="units"),
    "views_per_impression": Metric(total="views", per="impressions"),
    "conversion": Metric(total="orders", any=True),
    "order_value": Metric(total="revenue", per="orders"),
    "refund_rate": Metric(total="refunded_orders", per="orders", better="lower"),
    "add_to_cart": Metric(total="count:add_to_cart", any=True),
}
MONEY = "revenue_per_visitor"


def find_metric(name: str, defined: dict[str, Metric]) -> Metric | None:
    """`event:NAME` is the share of visitors who had that event."""
    if re.fullmatch(r"event:(?!(order|refund|exposure)$).+", name):
        return Metric(total="count:" + name.removeprefix("event:"), any=True)
    return defined.get(name) or BUILT_IN.get(name)


def cap_at(values: pl.Series, quantile: float) -> float:
    """Taken among values other than zero, or a cap on a rare purchase would erase every purchase."""
    return values.filter(values != 0).abs().quantile(quantile, "linear") or 0.0


def capped(sides: list[pl.Expr], caps: list[float]) -> list[pl.Expr]:
    """One factor scales both sides of a visitor's ratio, so that capping leaves their own ratio as it was."""
    factors = [cap / side.abs() for side, cap in zip(sides, caps, strict=True) if cap]
    return [side * pl.min_horizontal(pl.lit(1.0), *factors) for side in sides]


def with_denominator(sides: list[pl.Expr]) -> list[pl.Expr]:
    return sides if len(sides) == 2 else [*sides, pl.lit(1.0)]
