"""Fitting the RPM model to evidence, and judging it on products that it never saw. It needs no database."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
import torch

from copylift.errors import NotReadyError
from copylift.nets.encoder import Encoder
from copylift.nets.rpm import Lesson
from copylift.nets.rpm_contrasts import Floats, centred, measure
from copylift.nets.rpm_hidden import FOLDS
from copylift.nets.rpm_inputs import read_products, read_texts
from copylift.nets.rpm_properties import MOST_CHARACTERS
from copylift.progress import Progress, silent
from copylift.settings import Recipe, Target
from copylift.uplift.comparisons import Comparisons, arrange
from copylift.uplift.judging import CHANCE, agreement, calibration, gain_curve, judge
from copylift.uplift.model import Net, UpliftModel, new_net
from copylift.uplift.posterior import Posterior, with_own_sales
from copylift.uplift.properties import property_effects


@dataclass(frozen=True)
class Fit:
    model: UpliftModel
    texts: pl.DataFrame
    """`product_id, copy_id, text, views, sales`, the model's scores, and `prior`: the effect by a model that
    never saw the product, without the text's own sales."""
    rows: pl.DataFrame
    """`product_row, text_row, comparison, views, sales`, with the text's prior as `score`."""
    properties: pl.DataFrame
    report: dict[str, Any]


def fit_uplift(
    evidence: pl.DataFrame,
    encoder: Encoder,
    recipe: Recipe = "default",
    seed: int = 0,
    *,
    target: Target = "units",
    live: pl.DataFrame | None = None,
    progress: Progress = silent,
) -> Fit:
    """`evidence` is as `read_evidence` gives it, and `live` has rows of `product_id, text`."""
    return fit_arranged(arrange(evidence, target), encoder, recipe, seed, live, progress)


def fit_arranged(
    data: Comparisons,
    encoder: Encoder,
    recipe: Recipe,
    seed: int,
    live: pl.DataFrame | None,
    progress: Progress,
) -> Fit:
    lesson = _lesson(data, encoder, seed, progress)
    progress("Learning what sells", 0, None)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        net = new_net(recipe, lesson.texts.meaning.shape[1])
        unseen = net.fit(lesson)

    model = _estimated(data, lesson, encoder, net, unseen.effect, recipe)
    prior = centred(unseen.effect, data.texts["group"].to_numpy())
    asked = data.texts.select("product_id", "copy_id", "text", "views", "sales", prior=prior)
    shown = asked.clear() if live is None else live
    with_live = asked.join(
        shown.select("product_id", live_text="text"), on="product_id", how="left", maintain_order="left"
    )
    texts = asked.hstack(model.score(with_live, progress))
    if recipe == "paper":  # it has no use for a text's own sales, so its one net scores them all
        model = model.without_own_sales()

    rows = data.rows.select("product_row", "text_row", "comparison", "views", "sales")
    rows = rows.with_columns(score=prior[lesson.seen.text])
    report = {"recipe": recipe, "target": data.target, **_report(data, lesson, rows, prior, unseen.rpm)}
    return Fit(
        model, texts, rows, property_effects(data, lesson.texts.properties.numpy(), lesson.contrasts), report
    )


def _lesson(data: Comparisons, encoder: Encoder, seed: int, progress: Progress) -> Lesson:
    seen = data.sales()
    contrasts = measure(seen, data.texts["group"].to_numpy())
    if not len(contrasts):
        raise NotReadyError("All views but a handful are of one text. Import more views of the others.")
    _, unit = np.unique(data.texts["product_row" if data.within_products else "group"], return_inverse=True)
    return Lesson(
        read_products(encoder, data.products, progress),
        read_texts(encoder, data.texts["text"].to_list(), data.texts["product_row"].to_numpy(), progress),
        seen,
        contrasts,
        np.random.default_rng(seed).permutation(unit.max() + 1)[unit] % FOLDS,
        data.within_products,
    )


def _estimated(
    data: Comparisons, lesson: Lesson, encoder: Encoder, net: Net, prior: Floats, recipe: Recipe
) -> UpliftModel:
    noise = lesson.contrasts.noise(prior)
    # Between products, a text's own sales would credit it with its product's appeal.
    trusted = recipe == "default" and data.within_products
    own = lesson.contrasts if trusted else lesson.contrasts.take(np.arange(0))
    posterior = Posterior.given(own, noise)
    spread, untried = posterior.spreads(
        data.texts["group"].to_numpy(), trusted * data.texts["sales"].to_numpy()
    )
    by_net = net.effect(lesson.products, lesson.texts)

    effect, views = pl.col("effect"), pl.col("all_views")
    average = ((views * effect.exp()).sum() / views.sum()).log().over("product_row")
    texts = data.texts.with_columns(
        effect=with_own_sales(prior, own, noise), effect_sd=spread, untried_sd=untried, by_net=by_net
    ).with_columns(effect - average if recipe == "default" else effect)
    compared = texts.group_by("product_id").agg(
        pl.col("untried_sd").first(), usual=(pl.col("by_net") - effect).mean()
    )
    worth = (pl.col("worth") * pl.col("sales")).sum() / pl.col("sales").sum()
    return UpliftModel(
        encoder,
        net,
        data.products.join(compared, on="product_id", how="left", maintain_order="left"),
        texts.select(
            "product_id", pl.col("text").str.strip_chars(), "text_row", "effect", "effect_sd"
        ).unique(["product_id", "text"], maintain_order=True),
        posterior,
        float(by_net.mean()),
        data.products.select(worth).item() if data.target == "revenue" else None,
    )


def _report(
    data: Comparisons, lesson: Lesson, rows: pl.DataFrame, prior: Floats, rpm: Floats
) -> dict[str, Any]:
    seen, (views, sales) = lesson.seen, data.texts["views", "sales"].to_numpy().T
    worth = data.products["worth"].to_numpy()[lesson.texts.product]
    even, foretold = (np.bincount(seen.text, seen.expected(k * prior)).astype(float) for k in (0, 1))
    judged, agrees = _against_rivals(rows), agreement(prior, lesson.contrasts)
    return {
        "observational": data.observational,
        "products": data.texts["product_id"].n_unique(),
        "texts": data.texts.height,
        "views": int(views.sum()),
        "sales": round(sales.sum()),
        "overlong_texts": int((data.texts["text"].str.len_chars() > MOST_CHARACTERS).sum()),
        **asdict(judge(judged, "score")),
        "agreement": agrees,
        "better_than_chance": agrees > CHANCE,
        "gain_curve": gain_curve(judged, "score"),
        "rpm_calibration": calibration(worth * rpm, views, worth * rpm * views, worth * sales),
        "effect_calibration": calibration(prior, even, foretold, sales),
    }


def _against_rivals(rows: pl.DataFrame) -> pl.DataFrame:
    """Each text's sales as if every period had been its product's average one."""
    sales, views = pl.col("sales"), pl.col("views")
    rpm = sales.sum() / views.sum()
    sold = rows.with_columns(expected=views * rpm.over("comparison") / rpm.over("product_row"))
    totals = sold.group_by("text_row", "score", product_id="product_row", maintain_order=True)
    return totals.agg(sales.sum(), views=pl.col("expected").sum()).filter(views.is_finite(), views > 0)
