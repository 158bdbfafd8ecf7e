"""Stage 6: fine-tune the writer on the selected texts, and put a challenger together."""

import polars as pl

from copylift.catalog.copy import create_copy_set, read_copy, with_copy_ids
from copylift.loop.estimates import Estimates
from copylift.loop.reviewing import approved, waiting_for_review
from copylift.loop.round import Round, Wait, last_product, read_texts
from copylift.store.models import Model
from copylift.uplift.scoring import newest_model
from copylift.uplift.selection import top_texts
from copylift.writing.later_lessons import with_losers
from copylift.writing.pages import catalog_pages
from copylift.writing.training import retrain_writer
from copylift.writing.writer import Writer

CHALLENGER_DRAFTS = 2
COLUMNS = ("product_id", "copy_id", "text")


def tune(this: Round) -> None:
    parent = this.model_of("write", "writer")
    with this.workspace.engine.connect() as connection:
        written = read_texts(connection, this.number, "selected").filter("available")
    estimates = Estimates(this.workspace, ranking_model(this))
    selected = with_losers(estimates.of(written), estimates.stored)
    model = (
        this.trained_for("tune", "writer")
        or retrain_writer(this.workspace, parent, selected, made_for=this.name_of("tune"))
        or parent
    )
    with this.workspace.engine.begin() as connection:
        this.finish(connection, "tune", parent_model=parent.model_id, writer_model=model.model_id)


def challenge(this: Round) -> None:
    """For each product, the top uplift among the new writer's drafts, the selected text and the live one."""
    workspace = this.workspace
    writer = Writer(workspace, this.model_of("tune", "writer"), -this.seed - 1_000_003)
    estimates = Estimates(workspace, ranking_model(this))
    with workspace.engine.connect() as connection:
        shown = pl.concat([approved(connection, this.number, "selected"), read_copy(connection)[COLUMNS]])
        resume_after = last_product(connection, this.number, "proposed")

    for page in catalog_pages(workspace, "Writing a challenger", after=resume_after):
        drafts = with_copy_ids(writer.draft(page, CHALLENGER_DRAFTS).filter("available"))
        on_page = pl.col("product_id").is_in([product.product_id for product in page])
        proposed = top_texts(estimates.of(pl.concat([drafts[COLUMNS], shown.filter(on_page)])))
        with workspace.engine.begin() as connection:
            # Only these are stored, so that nobody is asked to review the rest.
            writer.store_drafts(connection, drafts.join(proposed, on="copy_id", how="semi"))
            this.add_texts(connection, "proposed", proposed)
    with workspace.engine.begin() as connection:
        this.finish(connection, "challenge", writer_model=writer.model.model_id)


def ranking_model(this: Round) -> Model:
    """The round's own or, if that is from an earlier copylift and cannot score, the newest."""
    model = this.model_of("learn", "uplift")
    return model if "better_than_chance" in model.report else newest_model(this.workspace)


def confirm(this: Round) -> Wait | None:
    """Where a reviewer rejects the proposed text, the selected one stands in, or else the live one."""
    with this.workspace.engine.begin() as connection:
        if waiting := waiting_for_review(connection, this.number, "proposed"):
            return waiting
        live = read_copy(connection)[COLUMNS]
        choices = [*(approved(connection, this.number, role) for role in ("proposed", "selected")), live]
        challenger = pl.concat(choices).unique("product_id", keep="first", maintain_order=True)
        this.add_texts(connection, "challenger", challenger)
        changed = challenger.join(live, on="copy_id", how="anti")
        if changed.is_empty():
            this.end(connection, "nothing to test")
        else:
            create_copy_set(connection, this.key, changed)
        this.finish(connection, "confirm", changed=changed.height)
    return None
