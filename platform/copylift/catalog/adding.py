"""Taking in copy versions of any field, whoever made them: each is checked, stored, and put to review."""

from collections import defaultdict

import polars as pl
import sqlalchemy as sa

from copylift.batches.spread import HERE, Spread
from copylift.catalog.checking import find_all, hold_facts_and_rules, with_verdicts
from copylift.catalog.clashes import with_clashes
from copylift.catalog.copy import IS_OWN, MAY_SHOW, WAITS, Origin, add_versions, record_checks, with_copy_ids
from copylift.catalog.fields import as_field
from copylift.catalog.ledger import WRITTEN_ELSEWHERE
from copylift.catalog.policy import read_policy
from copylift.catalog.products import among, read_products
from copylift.catalog.text import one_line, tidy
from copylift.checks.findings import Finding
from copylift.errors import InputError
from copylift.store.bulk import read_frame
from copylift.store.images import generated_marks
from copylift.store.schema.catalog import copy_versions

VERDICT = ("problem", "problem_kind")


def as_stored(text: str, field: str) -> str:
    return tidy(text) if field == "description" else one_line(text)


def add_copy(
    connection: sa.Connection,
    texts: pl.DataFrame,
    origin: Origin,
    field: str = "description",
    model_id: int | None = None,
    spread: Spread = HERE,
) -> pl.DataFrame:
    """Rows of `product_id, text`, returned with `copy_id, available, problem, problem_kind, added, own`.

    An image's text is its hash. A row that brings a `problem` of its own is held back for that. One for an
    unknown product is not stored. The caller commits.
    """
    field = as_field(field)
    hold_facts_and_rules(connection)
    spelled = pl.Series([as_stored(text or "", field) for text in texts["text"]], dtype=pl.String)
    given = {name: pl.col(name) if name in texts.columns else pl.lit(None) for name in VERDICT}
    rows = with_copy_ids(
        texts.with_columns(text=spelled, **given).cast(dict.fromkeys(VERDICT, pl.String)), field
    )
    stored = _read_stored(connection, rows["product_id"], field)
    distinct = rows.select("product_id", "text", "copy_id", *VERDICT).unique(
        "copy_id", keep="first", maintain_order=True
    )
    # Stored texts go first, since a new one that is like them is the near-copy.
    known = distinct.join(stored.filter(~pl.col("own")), on="copy_id", how="semi", maintain_order="left")
    new = distinct.join(stored, on="copy_id", how="anti", maintain_order="left")
    if field == "artwork":  # what held an image back cannot be seen again from here
        known = known.update(stored.select("copy_id", *VERDICT), on="copy_id")
    checked = _checked(connection, pl.concat([known, new]), stored, field, spread).with_columns(
        added=pl.col("copy_id").is_in(new["copy_id"].implode()) & pl.col("problem_kind").ne_missing("product")
    )
    storing = checked.filter("added")
    if field == "artwork":
        _add_images(connection, storing, origin, model_id)
    else:
        add_versions(connection, storing, origin, model_id, field)
    record_checks(connection, checked)
    verdicts = checked.select("copy_id", "available", *VERDICT, "added")
    return (
        rows.drop(*VERDICT, "available", strict=False)
        .join(verdicts, on="copy_id", how="left", maintain_order="left")
        .with_columns(
            pl.col("available").fill_null(True),
            pl.col("added").fill_null(False) & pl.col("copy_id").is_first_distinct(),
            own=pl.col("available").is_null(),
        )
    )


def _add_images(
    connection: sa.Connection, images: pl.DataFrame, origin: Origin, model_id: int | None
) -> None:
    """A drawn image stays one, though somebody saves it and uploads it as a photograph."""
    marks = generated_marks(connection, images["text"])
    if unknown := set(images["text"]) - marks.keys():
        raise InputError(f"No image is stored as {min(unknown)[:80]!r}. `copylift artwork add` stores one.")
    drawn = pl.Series(
        [marks[one] and origin in WRITTEN_ELSEWHERE for one in images["text"]], dtype=pl.Boolean
    )
    add_versions(connection, images.filter(drawn), "generated", model_id, "artwork")
    add_versions(connection, images.filter(~drawn), origin, model_id, "artwork")


def _read_stored(connection: sa.Connection, product_ids: pl.Series, field: str) -> pl.DataFrame:
    own = copy_versions.c
    query = sa.select(
        *own["product_id", "copy_id", "text", *VERDICT],
        IS_OWN.label("own"),
        (MAY_SHOW | WAITS).label("rival"),
    )
    return read_frame(
        connection, query.where(among(own.product_id, product_ids.unique()), own.field == field)
    )


def _checked(
    connection: sa.Connection, texts: pl.DataFrame, stored: pl.DataFrame, field: str, spread: Spread
) -> pl.DataFrame:
    rivals: dict[str, list[str]] = defaultdict(list)
    others = stored.filter("rival", ~pl.col("own")).join(texts, on="copy_id", how="anti")
    for key, text in others["product_id", "text"].iter_rows():
        rivals[key].append(text)
    products = read_products(connection, texts["product_id"].unique().to_list())
    findings = find_all(texts, products, read_policy(connection), rivals, field, spread)
    findings = [
        found or ([Finding(kind or "broken", problem)] if problem else [])
        for found, (problem, kind) in zip(findings, texts.select(VERDICT).iter_rows(), strict=True)
    ]
    if field == "short_title":
        findings = with_clashes(connection, texts, findings)
    return with_verdicts(texts, findings)
