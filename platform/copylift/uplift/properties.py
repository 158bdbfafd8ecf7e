"""Which properties of copy sell in this shop, and in each of its categories."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from copylift.nets.rpm_contrasts import Contrasts, Floats
from copylift.nets.rpm_properties import PROPERTIES
from copylift.store.bulk import read_frame
from copylift.store.models import Model
from copylift.store.schema.uplift import property_scores
from copylift.uplift.comparisons import Comparisons

FEWEST_PRODUCTS = 10
"""Whose texts differ in a property, for it to be reported."""
MOST_CATEGORIES = 30
WHOLE_SHOP = ""
SCHEMA = {"category": pl.String, "property": pl.String, "products": pl.Int32} | dict.fromkeys(
    ("uplift", "low", "high"), pl.Float64
)


def property_effects(data: Comparisons, properties: Floats, contrasts: Contrasts) -> pl.DataFrame:
    """The change in RPM, as a share, that goes with each property while the others stay the same."""
    categories = data.products["category"].str.to_lowercase().gather(data.texts["product_row"])
    of_contrast = categories.gather(contrasts.first_texts())
    rows = _regressed(WHOLE_SHOP, properties, contrasts)
    if data.within_products and of_contrast.n_unique() > 1:
        sizes = of_contrast.drop_nulls().value_counts().sort("count", "category", descending=[True, False])
        for category in sizes["category"].head(MOST_CATEGORIES):
            rows += _regressed(
                category, properties, contrasts.take((of_contrast == category).arg_true().to_numpy())
            )
    return pl.DataFrame(rows, SCHEMA, orient="row")


def read_properties(connection: sa.Connection, model: Model) -> pl.DataFrame:
    """`category, property, products, uplift, low, high, observational`. The whole shop's category is null."""
    query = sa.select(*property_scores.c[tuple(SCHEMA)]).where(property_scores.c.model_id == model.model_id)
    return (
        read_frame(connection, query)
        .sort("category", "uplift", "property", descending=[False, True, False])
        .with_columns(
            pl.col("category").replace(WHOLE_SHOP, None), observational=model.report["observational"]
        )
    )


def _regressed(category: str, properties: Floats, contrasts: Contrasts) -> list[tuple[object, ...]]:
    design = contrasts.matrix @ properties
    products = [len(np.unique(contrasts.group[np.abs(column) > 1e-4])) for column in design.T]
    noise = contrasts.noise()
    for _ in range(2):
        precision = contrasts.precision(noise)
        # A faint prior, so that two properties that always go together get wide intervals, not an error.
        covariance = np.linalg.inv(design.T @ (precision[:, None] * design) + np.eye(len(PROPERTIES)))
        influence = covariance @ (design.T * precision)
        effects = influence @ contrasts.value
        noise = contrasts.noise(properties @ effects)
    # Some products' texts differ more than others', which the plain variance does not allow for.
    leverage = (design * influence.T).sum(axis=1).clip(max=0.9)
    robust = influence**2 @ ((contrasts.value - design @ effects) ** 2 / (1 - leverage))
    margins = 1.96 * np.sqrt(np.maximum(np.diag(covariance), robust))
    return [
        (category, name, count, *np.expm1([effect, effect - margin, effect + margin]))
        for name, count, effect, margin in zip(PROPERTIES, products, effects, margins, strict=True)
        if count >= FEWEST_PRODUCTS
    ]
