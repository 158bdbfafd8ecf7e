"""How well a ranking of texts agrees with sales that it never saw."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from copylift.nets.rpm_contrasts import Contrasts, Floats

STEPS = 10
CHANCE = 2.5
"""Standard errors by which scores must agree with sales. Each fold both teaches and tests, which doubles the
variance of their agreement by chance, so this stands for less than it seems: about one run in twenty."""
RIVALS = 30
FEWEST_PRODUCTS = 20
"""For an interval."""


@dataclass(frozen=True)
class Ranking:
    top_lift: float | None
    """The mean RPM of each product's top-scored text over that of its average text, less one."""
    top_lift_interval: tuple[float, float] | None
    pairs_in_order: float | None
    """Among a product's texts whose RPM differs. Tied scores count as half right."""


def judge(texts: pl.DataFrame, score: str) -> Ranking:
    """`texts` has `product_id, views, sales` and the score."""
    rated = _rated(texts, score)
    by_product = _by_product(rated)
    if not by_product["usual"].sum():
        return Ranking(None, None, None)
    top, usual = by_product["top"].to_numpy(), by_product["usual"].to_numpy()
    ratio = float(top.sum() / usual.sum())
    margin = 1.96 * float(((top - ratio * usual) ** 2).sum() ** 0.5 / usual.sum())
    # A product with very many texts is judged in random groups, or its pairs would fill the memory.
    grouped = rated.with_columns(group=pl.int_range(pl.len()).shuffle(0).over("product_id") // RIVALS)
    pairs = grouped.join(grouped, on=["product_id", "group"]).filter(pl.col("rpm") > pl.col("rpm_right"))
    return Ranking(
        ratio - 1,
        (ratio - 1 - margin, ratio - 1 + margin) if len(top) >= FEWEST_PRODUCTS else None,
        pairs.select(((pl.col("score") - pl.col("score_right")).sign().mean() + 1) / 2).item(),
    )


def gain_curve(texts: pl.DataFrame, score: str) -> list[dict[str, float]]:
    """The lift from giving a share of products their top text, first those that it should help most.

    It ends at the lift of the top text. Products that tie come in together.
    """
    products = _by_product(_rated(texts, score))
    if not (usual := products["usual"].sum()):
        return []
    steps = (
        products.group_by("promise")
        .agg(share=pl.len() / products.height, lift=(pl.col("top") - pl.col("usual")).sum() / usual)
        .sort("promise", descending=True)
        .select(pl.col("share", "lift").cum_sum())
    )
    shares = np.arange(STEPS + 1) / STEPS
    lifts = np.interp(shares, np.append(0, steps["share"]), np.append(0, steps["lift"]))
    return [{"share": float(share), "lift": float(lift)} for share, lift in zip(shares, lifts, strict=True)]


def calibration(
    ranked_by: Floats, exposure: Floats, predicted: Floats, sales: Floats
) -> list[dict[str, float]]:
    """Predicted and observed sales for each unit of exposure, in bands of texts from lowest to highest."""
    edges = np.quantile(ranked_by, np.arange(1, STEPS) / STEPS)
    band = np.searchsorted(edges, ranked_by)
    exposures, *totals = (np.bincount(band, values) for values in (exposure, predicted, sales))
    return [
        {"predicted": float(foretold / size), "observed": float(sold / size)}
        for size, foretold, sold in zip(exposures, *totals, strict=True)
        if size > 0
    ]


def agreement(scores: Floats, contrasts: Contrasts) -> float:
    """How well scores foretold the contrasts, in standard errors. Each product counts as one witness."""
    weighted = contrasts.precision(contrasts.noise()) * (contrasts.matrix @ scores) * contrasts.value
    witnesses = np.bincount(contrasts.group, weighted)
    return float(witnesses.sum() / max(np.linalg.norm(witnesses), 1e-9))


def _rated(texts: pl.DataFrame, score: str) -> pl.DataFrame:
    rated = texts.select("product_id", score=score, rpm=pl.col("sales") / pl.col("views"))
    return rated.filter(pl.len().over("product_id") > 1)


def _by_product(rated: pl.DataFrame) -> pl.DataFrame:
    score, rpm = pl.col("score"), pl.col("rpm")
    return rated.group_by("product_id", maintain_order=True).agg(
        top=rpm.filter(score == score.max()).mean(), usual=rpm.mean(), promise=score.max() - score.mean()
    )
