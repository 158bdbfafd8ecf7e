"""What an uplift model makes of some texts, whether or not it has seen their sales."""

from functools import cached_property

import polars as pl

from copylift.store.models import Model
from copylift.store.workspace import Workspace
from copylift.uplift.scoring import Scorer
from copylift.uplift.selection import read_scores

COLUMNS = ("product_id", "copy_id", "text", "score_a", "uplift", "effect", "effect_sd", "views")


def may_steer(workspace: Workspace, model: Model) -> bool:
    """Whether its estimates may decide what is shown. The published recipe leaves that to chance."""
    report = model.report
    is_current = "better_than_chance" in report
    return (
        is_current
        and not report["observational"]
        and "paper" not in (workspace.settings.recipe, report["recipe"])
    )


class Estimates:
    def __init__(self, workspace: Workspace, model: Model) -> None:
        self._workspace, self._model = workspace, model
        with workspace.engine.connect() as connection:
            self.stored = read_scores(connection, model.model_id).select(COLUMNS)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._workspace, self._model)

    def of(self, texts: pl.DataFrame) -> pl.DataFrame:
        """`COLUMNS` for the distinct rows of `product_id, copy_id, text`."""
        texts = texts.select(COLUMNS[:3]).unique("copy_id", maintain_order=True)
        known = self.stored.join(texts, on="copy_id", how="semi")
        if self._model.report["recipe"] == "paper":  # it has no use for a text's own sales
            known = known.clear()
        if (unknown := texts.join(known, on="copy_id", how="anti")).is_empty():
            return known
        scored = self._scorer.score(unknown, quiet=True).with_columns(views=0).select(COLUMNS)
        return pl.concat([known, scored], how="vertical_relaxed")
