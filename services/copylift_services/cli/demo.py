"""The demo."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli.console import JsonOption, emit, progress
from copylift_services.cli.options import RecipeOption

if TYPE_CHECKING:
    from copylift.simulation.demo_record import DemoResult, DemoRound

commands = typer.Typer()


@commands.command()
def demo(
    catalog: Annotated[
        Path | None, typer.Option(help="A catalog to sample, instead of the built-in one.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Draws the shoppers and their tastes.")] = 0,
    recipe: RecipeOption = None,
    no_effect: Annotated[bool, typer.Option("--no-effect", help="Shoppers ignore copy.")] = False,
    rounds: Annotated[int, typer.Option(min=1, max=20)] = 2,
    products: Annotated[int, typer.Option(min=10, max=5000, help="How many to generate or sample.")] = 300,
    as_json: JsonOption = False,
) -> None:
    """Run the whole loop on a simulated shop, apart from your own data."""
    from copylift.settings import read_settings
    from copylift.simulation.demo import DemoOptions, run_demo

    settings = read_settings()
    options = DemoOptions(
        catalog, seed, recipe.value if recipe else settings.recipe, no_effect, rounds, products
    )
    with progress() as report:
        result = run_demo(settings, options, report)
    emit(result, as_json, _describe(result))


def _describe(result: "DemoResult") -> str:
    lines = [
        "",
        "The shoppers are simulated, so the true lift is known. It says nothing about real shoppers.",
        "",
    ]
    for past in result.rounds:
        lines += _describe_round(past)
    lines.append(
        f"The live copy now truly sells {result.true_lift:+.1%} for each view against the first "
        f"(simulated, after {result.traffic:,} visits)."
    )
    lines.append("`copylift dashboard` shows this in a browser.")
    return "\n".join(lines)


def _describe_round(past: "DemoRound") -> list[str]:
    lines = [f"Round {past.round}: {past.outcome} ({past.traffic:,} simulated visits)"]
    if past.available_rate is not None:
        lines.append(f"  drafts fit to show  {past.available_rate:.1%}")
    if past.estimate:
        low, high = past.estimate.interval
        lines.append(
            f"  held-out estimate   {past.estimate.lift:+.1%} (95% interval {low:+.1%} to {high:+.1%}; "
            "the selection, before any test)"
        )
    lines += [f"  not tested          {finding}" for finding in past.failed_checks]
    if past.lift is not None and past.interval and past.visitors:
        low, high = past.interval
        lines.append(
            f"  measured lift       {past.lift:+.1%} (95% interval {low:+.1%} to {high:+.1%}; "
            f"{past.visitors:,} visitors in the test)"
        )
    if past.true_lift is not None:
        lines.append(f"  true lift           {past.true_lift:+.1%}")
    for change in past.examples:
        lines += [
            "",
            f"  {change.title}",
            f"    before: {_shortened(change.before)}",
            f"    after:  {change.after}",
        ]
    return [*lines, ""]


def _shortened(text: str) -> str:
    return textwrap.shorten(text, 240)
