"""Commands for the catalog."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli import console
from copylift_services.cli.options import FieldChoice, FieldOption

if TYPE_CHECKING:
    from copylift.catalog.exporting import ExportReport
    from copylift.catalog.importing import CatalogReport
    from copylift.catalog.listing_exports import ListingExport

imports = typer.Typer()
commands = typer.Typer()

FORMATS = "shopify, woocommerce, magento, merchant or table"

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Report, and write nothing.")]


@imports.command("catalog")
def import_catalog(
    file: Annotated[Path, typer.Argument(help="A shop's product export, a Merchant feed or any table.")],
    column_map: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="NAME=COLUMN", help="Where to find product_id, title or description."),
    ] = None,
    format_name: Annotated[
        str | None, typer.Option("--format", help=f"{FORMATS}; known from the columns unless given.")
    ] = None,
    locale: Annotated[str | None, typer.Option(help="The texts' language, such as de or en-GB.")] = None,
    rejects: Annotated[
        Path | None, typer.Option(help="Where rejected rows go; beside the file by default.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: console.JsonOption = False,
) -> None:
    """Load products and their current copy. Importing again changes only what changed."""
    from copylift.catalog import importing
    from copylift.files.tables import parse_column_map

    columns = parse_column_map(column_map)
    with console.workspace() as workspace:
        report = importing.import_catalog(
            workspace,
            file,
            column_map=columns,
            locale=locale,
            format_name=format_name,
            dry_run=dry_run,
            rejects_path=rejects,
        )
    console.emit(report, as_json, "\n".join(_import_lines(report)))


@commands.command("export")
def export(
    out: Annotated[Path, typer.Option(help="The file to write; restoring and trial files go beside it.")],
    format_name: Annotated[
        str | None, typer.Option("--format", help=f"{FORMATS}; the catalog's own unless given.")
    ] = None,
    copy_set: Annotated[
        str | None, typer.Option(help="A copy set to write in place of the live copy.")
    ] = None,
    product: Annotated[list[str] | None, typer.Option(help="Only this product; may be repeated.")] = None,
    max_age: Annotated[
        float, typer.Option(metavar="HOURS", help="How recently a product must have been imported.")
    ] = 24,
    field: FieldOption = FieldChoice.description,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Link images on this public address of `serve`.")
    ] = None,
    drawn: Annotated[bool, typer.Option("--drawn", help="The drawn images, in place of the others.")] = False,
    dry_run: DryRunOption = False,
    as_json: console.JsonOption = False,
) -> None:
    """Write copy as a file for the shop's importer, with the file that restores the earlier copy."""
    from copylift.catalog.exporting import export_copy
    from copylift.catalog.listing_exports import export_listing_copy

    if field != FieldChoice.description or server or drawn:
        with console.workspace() as workspace:
            listed = export_listing_copy(
                workspace,
                out,
                field,
                format_name=format_name,
                copy_set=copy_set,
                product_ids=product,
                server=server,
                drawn=drawn,
                dry_run=dry_run,
            )
        console.emit(listed, as_json, "\n".join(_listing_lines(listed)))
        return
    with console.workspace() as workspace:
        report = export_copy(
            workspace,
            out,
            format_name=format_name,
            copy_set=copy_set,
            product_ids=product,
            max_age_hours=max_age,
            dry_run=dry_run,
        )
    console.emit(report, as_json, "\n".join(_export_lines(report)))


def _listing_lines(report: "ListingExport") -> Iterator[str]:
    if report.dry_run:
        yield "Dry run: nothing was written."
    yield f"Products in {report.file} ({report.format}): {report.products:,}."
    if report.images:
        yield f"The images are in {report.images}."
    if report.format == "merchant":
        yield "Add the file as a supplemental data source of its own. Removing that takes it back."
    yield from (f"Left out, since {cause}: {count:,}." for cause, count in report.left_out.items())


def _export_lines(report: "ExportReport") -> Iterator[str]:
    if report.trial is None:
        yield "Nothing to export: the shop already has this copy."
        return
    if report.dry_run:
        yield "Dry run: nothing was written."
    yield f"Products with new copy ({report.format}): {report.products:,}."
    yield f"First try one product with {report.trial.file}; {report.trial.restore} takes it back."
    for pair in report.files:
        yield f"Then import {pair.file} (products: {pair.products:,}); {pair.restore} takes it back."
    yield from (f"- {setting}" for setting in report.settings)
    yield from report.notes


def _import_lines(report: "CatalogReport") -> Iterator[str]:
    yield "Dry run: nothing was written." if report.dry_run else f"Import {report.import_id}"
    yield (
        f"Products ({report.format}): {report.products:,}, of which {report.added:,} added, "
        f"{report.updated:,} updated and {report.unchanged:,} unchanged."
    )
    counts = {
        "Variant ids, SKUs and barcodes": report.aliases,
        "Exported texts that the shop now shows": report.returned,
        "Texts withdrawn as no longer true": report.withdrawn,
        "Duplicate rows": report.duplicates,
    }
    yield from (f"{label}: {count:,}." for label, count in counts.items() if count)
    if report.rejected:
        where = f" They are in {report.rejects_file}." if report.rejects_file else ""
        yield f"Rejected rows: {report.rejected:,}, the first being {report.first_rejected}.{where}"
    yield from report.notes
