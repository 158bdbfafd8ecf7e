"""What the commands for review share: who decides, and which texts."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from copylift.errors import InputError
from copylift_services.cli import console
from copylift_services.cli.options import FieldChoice

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from copylift.catalog.queue import Selection


class State(StrEnum):
    waiting = "waiting"
    approved = "approved"
    rejected = "rejected"
    edited = "edited"
    held = "held"
    any = "any"


class Switch(StrEnum):
    on = "on"
    off = "off"


ByOption = Annotated[
    str | None, typer.Option(envvar="COPYLIFT_REVIEWER", help="Who decides; by default, your login.")
]
StateOption = Annotated[State, typer.Option(help="Only texts in this state.")]
ProductOption = Annotated[list[str] | None, typer.Option(help="Only this product's texts; may be repeated.")]
SetOption = Annotated[str | None, typer.Option(help="Only the texts of this copy set.")]
ModelOption = Annotated[int | None, typer.Option(help="Only the texts of this writer.")]
OriginOption = Annotated[
    str | None, typer.Option(help="Only texts from model, teacher, import or generated.")
]
OnlyField = Annotated[FieldChoice | None, typer.Option(help="Only this field.")]
SampleOption = Annotated[int | None, typer.Option(help="Only the texts drawn for this sample.")]
WordsOption = Annotated[str | None, typer.Option(help="Only texts with these words.")]
NoteOption = Annotated[str | None, typer.Option(help="Why; kept with the decision.")]
IdsArgument = Annotated[list[str] | None, typer.Argument(metavar="[COPY_ID]...")]
AllOption = Annotated[bool, typer.Option("--all", help="Every selected text, unread.")]


def whoever(by: str | None) -> str:
    try:
        return getpass.getuser() if by is None else by
    except (KeyError, OSError):  # a container's user may have no name
        raise InputError("Say who decides, with --by or COPYLIFT_REVIEWER.") from None


@contextmanager
def transaction() -> Iterator["Connection"]:
    with console.workspace() as workspace, workspace.engine.begin() as connection:
        yield connection


def selection(state: State, product: list[str] | None, model: int | None, **others: Any) -> "Selection":
    from copylift.catalog.queue import Selection

    others["state"] = None if state == State.any else state.value
    return Selection(product_ids=product, model_id=model, **others)
