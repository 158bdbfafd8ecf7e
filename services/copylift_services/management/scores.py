"""Routes that score texts with the newest uplift model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from pydantic import BaseModel, Field

from copylift.store.workspace import Workspace
from copylift.uplift.scoring import IN_FILES, Scorer, newest_model
from copylift_services.management.context import Body, Opened, Text, Word, router

MOST_TEXTS = 1000

routes = router("/v1/scores", "Scores")


class Wording(Body):
    text: Text
    product_id: Word | None = None
    title: Text | None = None


class Unscored(Wording):
    """The catalog fills in what is left out."""

    tags: Text | None = None
    category: Text | None = None
    price: float | None = Field(None, ge=0, le=1e12)
    live_text: Text | None = None


class ScoreRequest(Body):
    texts: list[Unscored] = Field(max_length=MOST_TEXTS)


class Labelled(BaseModel):
    model: int
    observational: bool
    better_than_chance: bool | None


class Scores(Labelled):
    overlong_texts: int
    scores: list[dict[str, float | None]] = Field(description=f"Each has {', '.join(IN_FILES)}.")


class Phrase(BaseModel):
    phrase: str
    start: int
    end: int
    uplift: float | None


class Explanation(Labelled):
    phrases: list[Phrase]


class _Newest:
    """Loading a model takes seconds, so the last one is kept. One request at a time may use it."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._scorer: Scorer | None = None

    @contextmanager
    def scorer(self, workspace: Workspace) -> Iterator[Scorer]:
        with self._turn:
            model = newest_model(workspace)
            if self._scorer is None or self._scorer.model.folder != model.folder:
                self._scorer = Scorer(workspace, model)
            self._scorer.overlong_texts = 0
            yield self._scorer


_newest = _Newest()


def _labels(scorer: Scorer) -> dict[str, Any]:
    return {name: scorer.model.report.get(name) for name in Labelled.model_fields} | {
        "model": scorer.model.model_id
    }


@routes.post("")
def score_texts(workspace: Opened, request: ScoreRequest) -> Scores:
    """ScoreA, ScoreB and uplift of each text, in order."""
    columns = dict.fromkeys(Unscored.model_fields, pl.String()) | {"price": pl.Float64()}
    rows = pl.DataFrame([text.model_dump() for text in request.texts], columns)
    with _newest.scorer(workspace) as scorer:
        scores = scorer.score(rows, quiet=True).select(IN_FILES).to_dicts()
        return Scores(**_labels(scorer), overlong_texts=scorer.overlong_texts, scores=scores)


@routes.post("/explain")
def explain_text(workspace: Opened, wording: Wording) -> Explanation:
    """The share by which each phrase raises the text's RPM, by the model."""
    with _newest.scorer(workspace) as scorer:
        phrases = scorer.explain(wording.text, wording.product_id, wording.title).iter_rows(named=True)
        return Explanation(**_labels(scorer), phrases=[Phrase(**row) for row in phrases])
