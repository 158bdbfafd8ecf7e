"""Each product's best texts, by the scores that a training run stored."""

import polars as pl
import sqlalchemy as sa

from copylift.store.bulk import read_frame
from copylift.store.models import Model
from copylift.store.schema.uplift import text_scores


def read_scores(connection: sa.Connection, model_id: int) -> pl.DataFrame:
    """`product_id, copy_id, text, views, sales, score_a, score_b, uplift`, and

    - `effect`, `effect_sd`: log RPM against the product's average text, from a model that never saw the
      product and from the text's own sales. Independent normal draws within a product differ as they should.
    - `prior`: that model's effect alone.
    - `over_live`, `over_live_low`, `over_live_high`: RPM over that of the text then live, less one.
    """
    query = sa.select(text_scores).where(text_scores.c.model_id == model_id).order_by(text_scores.c.copy_id)
    return (
        read_frame(connection, query)
        .drop("model_id")
        .with_columns(uplift=pl.col("score_a") - pl.col("score_b"))
    )


def top_texts(scores: pl.DataFrame, count: int = 1) -> pl.DataFrame:
    """Within each product, since across products a good product would pass for a good text."""
    ranked = scores.sort("product_id", "uplift", "copy_id", descending=[False, True, False])
    return ranked.filter(pl.int_range(pl.len()).over("product_id") < count)


def select_texts(model: Model, scores: pl.DataFrame) -> pl.DataFrame:
    """Each product's top text; none if the model is no better than chance, or failed a causal check."""
    checks = (model.report.get("causal_check") or {}).get("checks", [])
    sound = model.report.get("better_than_chance", True) and all(check["passed"] for check in checks)
    return top_texts(scores, 1 if sound else 0)
