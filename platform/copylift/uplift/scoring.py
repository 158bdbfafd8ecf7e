"""Scoring any texts with a stored uplift model."""

from pathlib import Path

import polars as pl

from copylift.errors import NotReadyError
from copylift.files.output import write_table
from copylift.files.tables import Table, open_table
from copylift.files.values import as_id
from copylift.progress import silent
from copylift.store.models import Model, find_model
from copylift.store.workspace import Workspace
from copylift.uplift.counts import as_copy
from copylift.uplift.evidence import with_about

TEXTS_AT_ONCE = 10_000
OPTIONAL = ("product_id", "title", "tags")


class Scorer:
    def __init__(self, workspace: Workspace, model: Model | None = None) -> None:
        """Without a model, the newest."""
        with workspace.engine.connect() as connection:
            model = model or find_model(connection, "uplift")
        if model is None:
            raise NotReadyError("There is no uplift model yet. Run `copylift uplift train`.")
        from copylift.uplift.model import UpliftModel  # after the checks, since torch takes seconds to load

        self.model = model
        self._workspace = workspace
        self._uplift = UpliftModel.load(workspace, model)

    def score(self, rows: pl.DataFrame, *, quiet: bool = False) -> pl.DataFrame:
        """Add `score_a, score_b, uplift` to rows of `text` and optional `product_id, title, tags`."""
        if rows.is_empty():
            return rows.with_columns(
                pl.Series(name, [], pl.Float64) for name in ("score_a", "score_b", "uplift")
            )
        given = rows.select(
            as_id(rows[name]) if name in rows.columns else pl.lit(None, pl.String).alias(name)
            for name in ("text", *OPTIONAL, "category")
        ).with_columns(price=pl.lit(None, pl.Float64))
        with self._workspace.engine.connect() as connection:
            given = with_about(connection, given.with_columns(as_copy(given["text"])))
        progress = silent if quiet else self._workspace.progress
        parts = [self._uplift.score(part, progress) for part in given.iter_slices(TEXTS_AT_ONCE)]
        return rows.with_columns(pl.concat(parts))

    def score_table(self, table: Table, out: Path) -> int:
        return write_table(map(self.score, table.batches()), out)


def open_texts(path: Path, column_map: dict[str, str] | None = None) -> Table:
    return open_table(path, required=("text",), known=OPTIONAL, column_map=column_map)
