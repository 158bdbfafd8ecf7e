"""Options that the commands of the loop share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class RecipeName(StrEnum):
    default = "default"
    paper = "paper"


class FieldChoice(StrEnum):
    description = "description"
    short_title = "short_title"
    artwork = "artwork"


FieldOption = Annotated[FieldChoice, typer.Option(help="Which part of the product.")]
RecipeOption = Annotated[
    RecipeName | None, typer.Option(help="How the RPM model is trained; `paper` is the published baseline.")
]
OutOption = Annotated[Path, typer.Option("--out", help="The file to write.")]
MapOption = Annotated[
    list[str] | None, typer.Option("--map", metavar="NAME=COLUMN", help="Your file's name for a column.")
]
