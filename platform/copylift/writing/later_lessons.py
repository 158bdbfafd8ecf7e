"""A later writer's training texts: those that sold, reviewers' edits and rejections, and earlier ones."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl
import sqlalchemy as sa

from copylift.catalog.feedback import read_feedback
from copylift.catalog.products import read_products
from copylift.store.models import Model
from copylift.store.workspace import Workspace
from copylift.writing.briefing import ENGLISH
from copylift.writing.lessons import Lesson, Syllabus, read_lessons

NO_TEXTS = pl.DataFrame(schema={"product_id": pl.String, "text": pl.String})
PASSES = 2
"""Over each new text, with its facts in other slots. More would leave nothing new to explore."""
EARLIER_SHARE = 0.25
EDIT_WEIGHT = 2.0


def unlearnt_feedback(connection: sa.Connection, parent: Model) -> pl.DataFrame:
    until = parent.report.get("reviewed_until")
    return read_feedback(connection, datetime.fromisoformat(until) if until else None)


def with_losers(winners: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """Add `loser`: the text of least uplift among each product's scores, if that is below its winner's."""
    least = scores.sort("uplift", "text").unique("product_id", keep="first")
    both = winners.join(
        least.select("product_id", loser="text", least="uplift"),
        on="product_id",
        how="left",
        maintain_order="left",
    )
    return both.with_columns(loser=pl.when(pl.col("least") < pl.col("uplift")).then("loser")).drop("least")


def later_lessons(
    workspace: Workspace, parent: Model, selected: pl.DataFrame, syllabus: Syllabus
) -> tuple[list[Lesson], str | None]:
    """With the time of the last review that they draw on. None at all if nothing new is fit to learn."""
    settings = workspace.settings
    most = max(1, round((1 - EARLIER_SHARE) * settings.writer_examples))
    with workspace.engine.connect() as connection:
        refused = set(read_feedback(connection).select("product_id", "text").iter_rows())
        feedback = unlearnt_feedback(connection, parent).tail(max(1, most // PASSES))
        selected = _weighted(selected).sample(min(selected.height, most), seed=settings.seed)
        products = read_products(connection, {*selected["product_id"], *feedback["product_id"]})
    syllabus.cover(products, parent.report.get("language", ENGLISH))

    def one_pass() -> Iterator[Lesson | None]:
        yield from _of_feedback(feedback, syllabus)
        for key, text, weight, loser in selected.iter_rows():
            if (key, text) not in refused:
                yield syllabus.written(key, "selected", text, weight, loser)

    new = [lesson for _ in range(PASSES) for lesson in one_pass() if lesson][:most]
    earlier = [
        lesson._replace(source="earlier", weight=1.0, loser=None)
        for lesson in read_lessons(parent.path(workspace))
        if (lesson.product_id, lesson.text) not in refused
    ]
    wanted = round(len(new) * EARLIER_SHARE / (1 - EARLIER_SHARE))
    until = feedback["decided_at"][-1].isoformat() if feedback.height else parent.report.get("reviewed_until")
    return new + syllabus.chance.sample(earlier, min(wanted, len(earlier))), until


def _weighted(selected: pl.DataFrame) -> pl.DataFrame:
    """From 0.5 for the least uplift to 1.5 for the most: by rank, since a few estimates are far out."""
    rank = (pl.col("uplift").fill_nan(None).rank() - 0.5) / pl.len()
    weight = (0.5 + rank).fill_null(1.0) if "uplift" in selected.columns else pl.lit(1.0)
    loser = pl.col("loser") if "loser" in selected.columns else pl.lit(None, pl.String)
    return selected.with_columns(weight=weight, loser=loser).select("product_id", "text", "weight", "loser")


def _of_feedback(feedback: pl.DataFrame, syllabus: Syllabus) -> Iterator[Lesson | None]:
    """An edit is learnt, and preferred to the text that it replaced. A rejected text is made less likely."""
    for key, text, better in feedback.select("product_id", "text", "better_text").iter_rows():
        if better:
            yield syllabus.written(key, "edited", better, EDIT_WEIGHT, loser=text)
        else:
            yield syllabus.rejected(key, text)
