"""Commands for the uplift model."""

from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption, OutOption, RecipeOption

if TYPE_CHECKING:
    from copylift.store.models import Model

imports = typer.Typer()
commands = typer.Typer(help="Learn which texts sell, and score any text.", no_args_is_help=True)


@imports.command()
def counts(
    file: Path,
    randomized: Annotated[
        bool,
        typer.Option("--randomized", help="Visitors saw a product's texts at random, within each period."),
    ] = False,
    columns: MapOption = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="Whether a period's day or month is first.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and store nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Load totals from elsewhere: product_id, text, views, sales; optional title, tags, period, revenue."""
    from copylift.files.tables import parse_column_map
    from copylift.uplift.counts import import_counts, open_counts

    table = open_counts(file, parse_column_map(columns or []))
    with workspace() as opened:
        report = import_counts(opened, table, randomized=randomized, dates=dates, dry_run=dry_run)
    lines = [
        f"Added {report.added:,} rows; {report.replaced:,} replaced earlier totals, "
        f"{report.duplicates:,} were known and {report.rejected:,} were rejected."
    ]
    if report.rejects_file:
        lines.append(f"The rejected rows, with reasons, are in {report.rejects_file}.")
    if not randomized:
        lines.append("Without --randomized, these counts can only give observational estimates.")
    if dry_run:
        lines.append("This was a dry run: nothing was stored.")
    emit(report, as_json, "\n".join(lines))


@commands.command()
def train(
    recipe: RecipeOption = None,
    target: Annotated[
        Literal["units", "revenue"] | None, typer.Option(help="What a view should earn; units by default.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Fit the RPM model to all views and sales in the workspace."""
    from copylift.uplift.training import train_uplift

    with workspace() as opened:
        model = train_uplift(opened, recipe.value if recipe else None, target=target)
    emit({"model": model.model_id, **model.report}, as_json, _describe(model.model_id, model.report))


def _describe(model_id: int, report: Mapping[str, Any]) -> str:
    lines = [
        f"Uplift model {model_id} learnt from {report['texts']:,} texts of {report['products']:,} products "
        f"({report['views']:,} views, {report['sales']:,} sales)."
    ]
    if report["pairs_in_order"] is not None and report["top_lift_interval"]:
        low, high = report["top_lift_interval"]
        lines.append(
            f"On products it had not seen, it put {report['pairs_in_order']:.1%} of pairs in order, and its "
            f"top text sold {report['top_lift']:+.1%} ({low:+.1%} to {high:+.1%}) against the average one."
        )
    lines += [check["finding"] for check in (report["causal_check"] or {}).get("checks", [])]
    return "\n".join(lines + _overlong(report["overlong_texts"]) + _cautions(report))


def _cautions(report: Mapping[str, Any]) -> list[str]:
    cautions = []
    if report["observational"]:
        cautions.append(
            "Observational: no texts were shown at random, so a good product or week can pass for good text. "
            "Use these estimates only to propose a test. For more, show two or more texts of each product at "
            "random."
        )
    if not report.get("better_than_chance", True):
        cautions.append(
            "The model is no better than chance on products it had not seen, so it selects nothing. It needs "
            "more sales, more products, or texts that differ more."
        )
    return cautions


def _overlong(count: int) -> list[str]:
    from copylift.nets.rpm_properties import MOST_CHARACTERS

    return [f"{count:,} texts were read only as far as character {MOST_CHARACTERS:,}."] if count else []


def _labels(model: "Model") -> dict[str, Any]:
    return {"model": model.model_id} | {
        name: model.report.get(name) for name in ("observational", "better_than_chance")
    }


@commands.command()
def score(file: Path, out: OutOption, columns: MapOption = None, as_json: JsonOption = False) -> None:
    """Add score_a, score_b, uplift and intervals to rows of text and optional product_id, title and tags."""
    from copylift.files.output import check_writable
    from copylift.files.tables import parse_column_map
    from copylift.uplift.scoring import Scorer, open_texts

    table = open_texts(file, parse_column_map(columns or []))
    check_writable(out)
    with workspace() as opened:
        scorer = Scorer(opened)
        rows = scorer.score_table(table, out)
    notes = _overlong(scorer.overlong_texts) + _cautions(scorer.model.report)
    emit(
        {"rows": rows, "overlong_texts": scorer.overlong_texts, **_labels(scorer.model)},
        as_json,
        "\n".join([f"Scored {rows:,} texts into {out}.", *notes]),
    )


@commands.command()
def explain(
    text: str,
    product: Annotated[str | None, typer.Option(help="The id of the product that it describes.")] = None,
    title: Annotated[str | None, typer.Option(help="The product's title, if it has no id.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show which phrases of a text raise or lower its score."""
    from copylift.uplift.scoring import Scorer

    with workspace() as opened:
        scorer = Scorer(opened)
        phrases = scorer.explain(text, product, title).to_dicts()
    lines = [f"{row['uplift']:+7.1%}  {row['phrase']}" for row in phrases]
    emit(
        {"phrases": phrases, **_labels(scorer.model)},
        as_json,
        "\n".join(lines + _cautions(scorer.model.report)),
    )


@commands.command()
def properties(as_json: JsonOption = False) -> None:
    """Show which properties of copy sell, in the whole shop and by category."""
    from copylift.uplift.properties import read_properties
    from copylift.uplift.scoring import newest_model

    with workspace() as opened, opened.engine.connect() as connection:
        model = newest_model(opened)
        rows = read_properties(connection, model).to_dicts()
    lines = []
    for category, group in groupby(rows, itemgetter("category")):
        lines.append(category or "The whole shop")
        lines += [
            f"  {row['property']:28}{row['uplift']:+7.1%}  ({row['low']:+.1%} to {row['high']:+.1%})"
            for row in group
        ]
    lines = lines or [
        "Too few products have texts that differ in any property. Show more texts, and train again."
    ]
    emit({"properties": rows, **_labels(model)}, as_json, "\n".join(lines + _cautions(model.report)))
