"""Commands for facts read from products' images."""

from enum import StrEnum
from typing import Annotated, Literal

import typer

from copylift_services.cli import console
from copylift_services.cli.checks import recheck_line
from copylift_services.cli.readouts import columns
from copylift_services.cli.review_options import ByOption, transaction, whoever

commands = typer.Typer(help="Read the text in product images, and confirm it as facts.", no_args_is_help=True)

ProductOption = Annotated[list[str] | None, typer.Option(help="Only this product; may be repeated.")]
Numbers = Annotated[list[int], typer.Argument(metavar="NUMBER...")]


class FactChoice(StrEnum):
    waiting = "waiting"
    confirmed = "confirmed"
    rejected = "rejected"


@commands.command()
def read(
    product: ProductOption = None,
    language: Annotated[str, typer.Option(help="As Tesseract names it, such as eng+deu.")] = "eng",
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many images.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also the images that were read before.")] = False,
    as_json: console.JsonOption = False,
) -> None:
    """Read the catalog's images with Tesseract. What it finds waits to be confirmed."""
    from copylift.catalog.image_reading import read_images

    with console.workspace() as workspace:
        report = read_images(workspace, product, languages=language, limit=limit, again=again)
    lines = [
        f"Images read: {report.images:,}, of which {report.with_text:,} have text. "
        f"Read before: {report.read_before:,}. Unreadable: {report.unreadable:,}.",
        *(f"- {problem}" for problem in report.problems),
    ]
    if report.facts:
        lines.append(f"New lines that wait to be confirmed: {report.facts:,}. See `copylift facts list`.")
    console.emit(report, as_json, "\n".join(lines))


@commands.command("list")
def list_facts(
    state: FactChoice = FactChoice.waiting,
    product: ProductOption = None,
    after: Annotated[int, typer.Option(metavar="NUMBER", help="Go on from this fact.")] = 0,
    limit: int = 50,
    as_json: console.JsonOption = False,
) -> None:
    """Show what was read, each line with its image."""
    from copylift.catalog.image_facts import read_facts

    with transaction() as connection:
        facts = read_facts(connection, state.value, product, after, limit)
    rows = [
        (str(one.fact_id), one.product_id, one.text, f"{one.confidence:.0%}", one.source) for one in facts
    ]
    more = f"\nAdd `--after {facts[-1].fact_id}` for more." if len(facts) == limit else ""
    text = (
        columns([("number", "product", "text", "confidence", "image"), *rows])
        if rows
        else f"None is {state}."
    )
    console.emit({"facts": facts}, as_json, text + more)


@commands.command()
def confirm(
    numbers: Numbers,
    text: Annotated[str | None, typer.Option(help="What the image really says, if it was misread.")] = None,
    by: ByOption = None,
    as_json: console.JsonOption = False,
) -> None:
    """Say that a line is true of its product, so that checks and writers may rely on it."""
    _decide(numbers, "confirmed", by, text, as_json)


@commands.command()
def reject(numbers: Numbers, by: ByOption = None, as_json: console.JsonOption = False) -> None:
    """Say that a line is no fact. Copy that relied on it is withdrawn at once."""
    _decide(numbers, "rejected", by, None, as_json)


def _decide(
    numbers: list[int],
    state: Literal["confirmed", "rejected"],
    by: str | None,
    text: str | None,
    as_json: bool,
) -> None:
    from copylift.catalog.image_facts import decide_facts

    with transaction() as connection:
        outcome = decide_facts(connection, set(numbers), state, whoever(by), text)
    changed = f" {recheck_line(outcome)}" if outcome.withdrawn or outcome.reinstated else ""
    console.emit(
        {state: len(set(numbers))} | vars(outcome), as_json, f"Facts {state}: {len(set(numbers)):,}.{changed}"
    )
