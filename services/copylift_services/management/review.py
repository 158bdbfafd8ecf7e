"""Routes for reviewing texts."""

from typing import Annotated, Literal

from fastapi import Query
from pydantic import AwareDatetime, BaseModel, Field

from copylift.catalog import queue, review, sampling
from copylift.catalog.fields import FieldName
from copylift.catalog.queue import LARGEST_ID, MOST_ON_A_PAGE, Page, PastDecision, Selection, State
from copylift.catalog.rates import Rates, read_rates
from copylift.catalog.review import Action, Decision, Outcome
from copylift.catalog.sampling import Sample
from copylift_services.management.context import Actor, Body, Opened, Text, Word, router

routes = router("/v1/review", "Review")

Number = Annotated[int, Field(ge=1, le=LARGEST_ID)]


class Texts(Body):
    """Which texts. What is left out does not narrow the choice."""

    product_ids: list[Word] | None = None
    copy_ids: list[Word] | None = None
    copy_set: Word | None = None
    origin: Word | None = None
    model_id: Number | None = None
    field: FieldName | None = None
    sample_id: Number | None = None
    containing: Word | None = None
    written_before: AwareDatetime | None = None

    def selection(self, state: State | Literal["all"] = "all") -> Selection:
        chosen = {name: getattr(self, name) for name in Texts.model_fields}
        return Selection(state=None if state == "all" else state, **chosen)


class Paging(Texts):
    state: State | Literal["all"] = "waiting"
    after: Word | None = Field(None, description="The `after` of the page before.")
    limit: int = Field(50, ge=1, le=MOST_ON_A_PAGE)


class Signed(Body):
    reviewer: Word | None = Field(None, description="Recorded beside the name of the key.")

    def name(self, actor: str) -> str:
        return f"{self.reviewer} ({actor})" if self.reviewer else actor


class OneDecision(Body):
    copy_id: Word
    action: Action
    text: Text | None = Field(None, description="The new wording, for an edit.")
    note: Text | None = None
    seen: int | None = Field(None, description="The item's own, so that a later decision is not overwritten.")


class Decisions(Signed):
    decisions: list[OneDecision] = Field(max_length=MOST_ON_A_PAGE)


class BulkDecision(Signed):
    action: Literal["approve", "reject"]
    texts: Texts
    state: State = "waiting"
    note: Word | None = None


class Decided(BaseModel):
    texts: int


class Draw(Signed):
    texts: Texts = Texts()
    size: Number | None = Field(
        None, description="By default, enough to clear the threshold with a few faults."
    )


@routes.get("/queue")
def read_queue(workspace: Opened, paging: Annotated[Paging, Query()]) -> Page:
    """A page of texts, each with its product and what the checks found."""
    with workspace.engine.connect() as connection:
        selection = paging.selection(paging.state)
        return queue.read_queue(connection, selection, after=paging.after, limit=paging.limit)


@routes.post("/decisions")
def decide(workspace: Opened, actor: Actor, made: Decisions) -> list[Outcome]:
    """Approve, reject or edit texts that a person read. One that fails does not stop the others."""
    decisions = [Decision(**dict(one)) for one in made.decisions]
    with workspace.engine.begin() as connection:
        return review.decide(connection, decisions, made.name(actor))


@routes.get("/decisions")
def read_decisions(workspace: Opened, copy_id: Word) -> list[PastDecision]:
    """All that were ever made on a text, oldest first."""
    with workspace.engine.connect() as connection:
        return queue.read_decisions(connection, copy_id)


@routes.post("/bulk")
def decide_in_bulk(workspace: Opened, actor: Actor, made: BulkDecision) -> Decided:
    """Approve or reject a whole selection, unread."""
    with workspace.engine.begin() as connection:
        selection = made.texts.selection(made.state)
        return Decided(
            texts=review.decide_all(connection, selection, made.action, made.name(actor), made.note)
        )


@routes.post("/samples", status_code=201)
def draw_sample(workspace: Opened, actor: Actor, draw: Draw) -> Sample:
    """Draw waiting texts at random. Read them in the queue by `sample_id`: if they pass, all are approved."""
    with workspace.engine.begin() as connection:
        return sampling.draw_sample(connection, draw.name(actor), draw.texts.selection(), draw.size)


@routes.get("/samples")
def read_samples(workspace: Opened) -> list[Sample]:
    """The newest first."""
    with workspace.engine.connect() as connection:
        return sampling.read_samples(connection)


@routes.get("/rates")
def read_available_rates(workspace: Opened, texts: Annotated[Texts, Query()]) -> Rates:
    """How much copy is fit to show: by the checks, and by people."""
    with workspace.engine.connect() as connection:
        return read_rates(connection, texts.selection())
