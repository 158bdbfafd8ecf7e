"""Causal checks of a model's scores, with DoWhy: does showing a higher-scored text cause more sales?"""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import polars as pl

FEWEST_CONTRASTS, MOST_CONTRASTS = 20, 20_000
DRAWS = 20
TEXT_SPREAD = 0.15
"""About how far texts differ in log RPM beyond any model. It keeps a busy product from counting as many."""
LEAST_ROBUSTNESS = 0.1
GRAPH = [("score", "sales"), ("traffic", "score"), ("traffic", "sales")]
"""Texts are compared within a product and period, which has removed those two common causes already."""


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    finding: str


@dataclass(frozen=True)
class CausalReport:
    effect: float | None
    """On log RPM, of a score higher by one standard deviation among a product's texts."""
    observational: bool
    checks: list[Check]


def check_scores(rows: pl.DataFrame, observational: bool, seed: int) -> CausalReport:
    """`rows` has `product_row, text_row, comparison, views, sales` and an out-of-fold `score`."""
    contrasts = _contrasts(rows)
    if contrasts.height < FEWEST_CONTRASTS:
        finding = f"Only {contrasts.height} comparisons of texts can be judged, of {FEWEST_CONTRASTS} needed."
        return CausalReport(None, observational, [Check("comparisons", False, finding)])
    from dowhy import CausalModel  # before the next line, as importing it changes the filters of warnings

    logging.getLogger("dowhy").setLevel(logging.ERROR)
    # DoWhy warns of redundant columns, such as equal traffic everywhere, which do no harm.
    with warnings.catch_warnings(action="ignore"):
        table = contrasts.sample(min(MOST_CONTRASTS, contrasts.height), seed=seed).to_pandas()
        study = _Study(CausalModel(table, "score", "sales", graph=nx.DiGraph(GRAPH)), seed)
        checks = [study.placebo(), study.random_common_cause(), study.subsets()]
        if observational:
            checks.append(study.hidden_confounder())
    return CausalReport(study.effect, observational, checks)


def _contrasts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each text against its product's earlier ones. Such rows are independent, as the refuters assume.

    Both sides are scaled by the root of the row's precision, so that plain regression weighs them rightly.
    """
    sales, expected, score = pl.col("sales"), pl.col("expected"), pl.col("score")
    texts = (
        rows.with_columns(expected=pl.col("views") * (sales.sum() / pl.col("views").sum()).over("comparison"))
        .group_by("product_row", "text_row")
        .agg(pl.col("sales", "expected", "views").sum(), score.first())
        .filter(expected > 0)
        .sort("product_row", "text_row")
    )
    # Where each product has one text, there are only other products to compare it with.
    group = pl.col("product_row") if texts["product_row"].is_duplicated().any() else pl.lit(0)

    def earlier(value: pl.Expr) -> pl.Expr:
        return value.cum_sum().shift().over(group)

    precision = 1 / (1 / expected + 1 / earlier(expected) + 2 * TEXT_SPREAD**2)
    return (
        texts.select(
            score=score - earlier(score * expected) / earlier(expected),
            sales=sales / expected - earlier(sales) / earlier(expected),
            traffic=pl.col("views").log(),
            precision=precision,
        )
        .filter(score.abs() > 1e-12)
        .select(
            score=score / ((score**2).mean() / 2).sqrt() * pl.col("precision").sqrt(),
            sales=sales * pl.col("precision").sqrt(),
            traffic="traffic",
        )
    )


class _Study:
    def __init__(self, model: Any, seed: int) -> None:
        self._random = np.random.RandomState(seed)
        self._model = model
        self._estimand = self._model.identify_effect()
        self._estimate = self._model.estimate_effect(self._estimand, "backdoor.linear_regression")
        self.effect = float(self._estimate.value)

    def placebo(self) -> Check:
        effects = self._drawn("placebo_treatment_refuter", placebo_type="permute")
        beaten = sum(effect < self.effect for effect in effects)
        finding = f"The scores' effect, {self.effect:+.1%}, beat {beaten} of {DRAWS} shuffles of the scores."
        return Check("placebo", self.effect > 0 and beaten >= DRAWS - 1, finding)

    def random_common_cause(self) -> Check:
        moved = max(abs(effect - self.effect) for effect in self._drawn("random_common_cause"))
        finding = f"Adding a random common cause moved the effect of {self.effect:+.1%} by up to {moved:.1%}."
        return Check("random common cause", moved < abs(self.effect) / 2, finding)

    def subsets(self) -> Check:
        effects = self._drawn("data_subset_refuter", subset_fraction=0.6)
        kept = sum(effect / self.effect > 0.25 for effect in effects) if self.effect else 0
        finding = f"{kept} of {DRAWS} random subsets of the data showed a quarter of the effect or more."
        return Check("subsets", kept >= 0.85 * DRAWS, finding)

    def hidden_confounder(self) -> Check:
        analysis = self._refuted(
            "add_unobserved_common_cause",
            simulation_method="linear-partial-R2",
            benchmark_common_causes=["traffic"],
            effect_fraction_on_treatment=[1e-6],  # required, though only the robustness value is read
            plot_estimate=False,
        )
        needed = float(analysis.stats["robustness_value"])
        finding = (
            f"A hidden cause of {needed:.0%} of the variation in both texts and sales would explain it all."
        )
        return Check("hidden confounder", needed >= LEAST_ROBUSTNESS, finding)

    def _drawn(self, refuter: str, **options: Any) -> list[float]:
        """One at a time, since DoWhy gives back only the mean of several."""
        options |= {"num_simulations": 1, "random_state": self._random}
        return [float(self._refuted(refuter, **options).new_effect) for _ in range(DRAWS)]

    def _refuted(self, refuter: str, **options: Any) -> Any:
        return self._model.refute_estimate(self._estimand, self._estimate, refuter, **options)
