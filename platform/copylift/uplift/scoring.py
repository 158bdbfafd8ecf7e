"""Scoring any texts with a stored uplift model, and explaining their scores."""

from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
import sqlalchemy as sa

from copylift.batches.parcel import Parcel
from copylift.catalog.copy import is_live_of
from copylift.catalog.products import among
from copylift.errors import InputError, NotReadyError
from copylift.files.output import write_table
from copylift.files.tables import Table, open_table
from copylift.files.values import as_id
from copylift.nets.pretrained import NEEDED_FILES, fetch
from copylift.nets.rpm_properties import MOST_CHARACTERS
from copylift.progress import Progress, silent
from copylift.settings import Recipe
from copylift.store.bulk import read_frame
from copylift.store.models import Model, find_model
from copylift.store.schema.catalog import copy_versions, live_copy
from copylift.store.workspace import Workspace
from copylift.uplift.counts import as_copy, as_money
from copylift.uplift.evidence import with_about
from copylift.uplift.phrases import phrases, without

if TYPE_CHECKING:
    from copylift.uplift.model import UpliftModel

TEXTS_AT_ONCE = 20_000
PART = 1000
"""Texts that a Ray worker scores at a time."""
LABELS = ("product_id", "title", "tags", "category", "live_text")
IN_FILES = (
    *("score_a", "score_b", "uplift", "uplift_low", "uplift_high"),
    *("over_live", "over_live_low", "over_live_high"),
)


def newest_model(workspace: Workspace) -> Model:
    with workspace.engine.connect() as connection:
        model = find_model(connection, "uplift")
    if model is None:
        raise NotReadyError("There is no uplift model yet. Run `copylift uplift train`.")
    return model


class Scorer:
    def __init__(self, workspace: Workspace, model: Model | None = None) -> None:
        """Without a model, the newest."""
        self.model = model = model or newest_model(workspace)
        if "better_than_chance" not in model.report:
            raise NotReadyError(
                f"Uplift model {model.model_id} is from an earlier copylift. Run `copylift uplift train`."
            )
        self.overlong_texts = 0
        """How many of the texts scored so far were read only in part."""
        self._workspace = workspace
        self._encoder = fetch(model.report["encoder"], model.report["encoder_revision"])
        self._folder = model.path(workspace)

    @cached_property
    def _uplift(self) -> "UpliftModel":
        return _load(self._folder, self._encoder, self.model.report["recipe"])

    @cached_property
    def _parcels(self) -> tuple[Parcel, Parcel]:
        spread = self._workspace.spread
        return spread.send(self._folder, "*"), spread.send(self._encoder, *NEEDED_FILES)

    def score(self, rows: pl.DataFrame, *, quiet: bool = False) -> pl.DataFrame:
        """Add the scores of `UpliftModel.score` to rows of `text` and optional `product_id, title, tags,
        category, price, live_text`. The catalog fills in what they leave out.
        """
        return rows.with_columns(self._scores(rows, silent if quiet else self._workspace.progress))

    def score_table(self, table: Table, out: Path) -> int:
        def scored(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.with_columns(self._scores(rows, self._workspace.progress, table).select(IN_FILES))

        return write_table(map(scored, table.batches()), out)

    def explain(self, text: str, product_id: str | None = None, title: str | None = None) -> pl.DataFrame:
        """`phrase, start, end, uplift`: the share by which each phrase raises the text's RPM, by the model.

        The places count characters of the text as the catalog would store it.
        """
        given = self._described(pl.DataFrame([{"text": text, "product_id": product_id, "title": title}]))
        if (whole := given["text"][0]) is None:
            raise InputError("The text is blank, so there is nothing to explain.")
        spans = phrases(whole[:MOST_CHARACTERS])
        variants = pl.DataFrame({"text": [whole, *(without(whole, span) for span in spans)]})
        asked = given.drop("text").join(variants, how="cross", maintain_order="right")
        # Only the whole text may have sales of its own, and they would be credited to every phrase.
        effects = self._uplift.without_own_sales().score(asked, self._workspace.progress)["effect"]
        rows = [(whole[start:end], start, end) for start, end in spans]
        table = pl.DataFrame(rows, {"phrase": pl.String, "start": pl.Int64, "end": pl.Int64}, orient="row")
        return table.with_columns(uplift=(effects[0] - effects[1:]).exp() - 1)

    def _scores(self, rows: pl.DataFrame, progress: Progress, table: Table | None = None) -> pl.DataFrame:
        given = self._described(rows, table)
        self.overlong_texts += int((given["text"].str.len_chars() > MOST_CHARACTERS).sum())
        if (spread := self._workspace.spread).takes(given.height, PART):
            progress("Scoring on Ray", 0, None)
            work = partial(_score_part, *self._parcels, self.model.report["recipe"])
            return pl.concat(spread.map(work, given, PART, gpu=True))
        parts = list(given.iter_slices(TEXTS_AT_ONCE)) or [given]
        return pl.concat([self._uplift.score(part, progress) for part in parts])

    def _described(self, rows: pl.DataFrame, table: Table | None = None) -> pl.DataFrame:
        if "text" not in rows.columns:
            raise InputError("The rows to score need a column named text.")
        blank = pl.Series([None] * rows.height, dtype=pl.String)
        given = pl.DataFrame(
            {name: as_id(rows.get_column(name, default=blank)) for name in ("text", *LABELS)}
        )
        given = given.with_columns(
            as_copy(given["text"]), as_copy(given["live_text"]), as_money(rows, "price", table)
        )
        with self._workspace.engine.connect() as connection:
            live = live_texts(connection, given["product_id"]).rename({"text": "shown"})
            given = with_about(connection, given)
        given = given.join(live, on="product_id", how="left", maintain_order="left")
        return given.with_columns(live_text=pl.coalesce("live_text", "shown"))


def _load(folder: Path, encoder: Path, recipe: Recipe) -> "UpliftModel":
    from copylift.nets.encoder import Encoder  # only now, since torch takes seconds to load
    from copylift.uplift.model import UpliftModel

    return UpliftModel.load(folder, Encoder(encoder), recipe)


@lru_cache(maxsize=1)
def _received(model: Parcel, encoder: Parcel, recipe: Recipe) -> "UpliftModel":
    with model.unpacked() as folder, encoder.unpacked() as encoder_folder:
        uplift = _load(folder, encoder_folder, recipe)
        uplift.encoder.encode([])  # which loads it, while its files are there
    return uplift


def _score_part(model: Parcel, encoder: Parcel, recipe: Recipe, rows: pl.DataFrame) -> pl.DataFrame:
    return _received(model, encoder, recipe).score(rows)


def live_texts(connection: sa.Connection, product_ids: pl.Series) -> pl.DataFrame:
    query = (
        sa.select(live_copy.c.product_id, copy_versions.c.text)
        .join_from(live_copy, copy_versions, live_copy.c.copy_id == copy_versions.c.copy_id)
        .where(is_live_of(), among(live_copy.c.product_id, product_ids.drop_nulls().unique()))
    )
    return read_frame(connection, query)


def open_texts(path: Path, column_map: dict[str, str] | None = None) -> Table:
    return open_table(path, required=("text",), known=(*LABELS, "price"), column_map=column_map)
