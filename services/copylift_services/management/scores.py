"""The route that scores texts with the newest uplift model."""

import threading

import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from copylift.store.models import find_model
from copylift.store.workspace import Workspace
from copylift.uplift.scoring import Scorer
from copylift_services.management.context import Body, Opened, Text, Word, router

MOST_TEXTS = 1000

routes = router("/v1/scores", "Scores")


class Unscored(Body):
    text: Text
    product_id: Word | None = None
    title: Text | None = None
    tags: Text | None = None


class ScoreRequest(Body):
    texts: list[Unscored] = Field(max_length=MOST_TEXTS)


class Score(BaseModel):
    """With every further column of `copylift uplift score`."""

    model_config = ConfigDict(extra="allow")

    score_a: float | None
    score_b: float | None
    uplift: float | None


class Scores(BaseModel):
    model: int
    observational: bool
    scores: list[Score]


class _Newest:
    """Loading a model takes seconds, so the last one is kept. One request at a time may use it."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self._scorer: Scorer | None = None

    def scorer(self, workspace: Workspace) -> Scorer:
        with workspace.engine.connect() as connection:
            model = find_model(connection, "uplift")
        if self._scorer is None or self._scorer.model != model:
            self._scorer = Scorer(workspace, model)
        return self._scorer


_newest = _Newest()


@routes.post("")
def score_texts(workspace: Opened, request: ScoreRequest) -> Scores:
    """ScoreA, ScoreB and uplift of each text, in order."""
    given = dict.fromkeys(Unscored.model_fields, pl.String)
    rows = pl.DataFrame([text.model_dump() for text in request.texts], schema=given)
    with _newest.turn:
        scorer = _newest.scorer(workspace)
        scored = scorer.score(rows, quiet=True).drop(*given)
    return Scores(
        model=scorer.model.model_id,
        observational=scorer.model.report["observational"],
        scores=[Score(**row) for row in scored.iter_rows(named=True)],
    )
