"""Commands for images: training SF-GAN, drawing, and adding a shop's own."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption, OutOption

if TYPE_CHECKING:
    from copylift.artwork.versions import Added
    from copylift.store.models import Model

artwork = typer.Typer(help="Draw images from copy, or add your own, to test.", no_args_is_help=True)

ExamplesArgument = Annotated[
    Path | None, typer.Argument(metavar="[FILE]", help="Rows of `text, image`. Without it, the catalog.")
]
SeedOption = Annotated[int | None, typer.Option(min=0, max=2**32 - 1, help="Instead of COPYLIFT_SEED.")]
ModelOption = Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="Instead of the newest model.")]


@artwork.command()
def train(
    file: ExamplesArgument = None,
    size: Annotated[int, typer.Option(help="Pixels a side: 32, 64 or, with a GPU, 128 or 256.")] = 32,
    steps: Annotated[int, typer.Option(min=0, help="Batches of 32 images to learn from.")] = 1500,
    version: Annotated[int, typer.Option(min=1, max=2, help="1 is SF-GAN, 2 is SF-GAN-V2.")] = 2,
    width: Annotated[int | None, typer.Option(min=4, max=128, help="Channels at full size.")] = None,
    seed: SeedOption = None,
    sheet: Annotated[Path | None, typer.Option(help="The PNG file that shows samples as it goes.")] = None,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Teach SF-GAN to draw from copy. If it is stopped, the same command goes on from a checkpoint."""
    from copylift.artwork.training import default_sheet, train_artwork
    from copylift.files.columns import parse_column_map

    with workspace() as opened:
        sheet = sheet or default_sheet(opened)
        typer.echo(f"Samples will appear in {sheet}.", err=True)
        model = train_artwork(
            opened,
            file,
            size=size,
            steps=steps,
            version=version,
            width=width,
            seed=seed,
            sheet=sheet,
            column_map=parse_column_map(column_map),
        )
    lines, report = [_summary(model)], model.report
    if report["skipped"]:
        lines.append(
            f"Skipped {report['skipped']:,} ({report['first_skipped']}): see {report['skipped_file']}."
        )
    emit(_record(model) | {"sheet": sheet}, as_json, "\n".join(lines))


@artwork.command("list")
def list_models(as_json: JsonOption = False) -> None:
    """Show each artwork model."""
    from copylift.store.models import read_models

    with workspace() as opened, opened.engine.connect() as connection:
        models = read_models(connection, "artwork")
    text = "\n".join(map(_summary, models)) or "There is no artwork model yet. Run `copylift artwork train`."
    emit([_record(model) for model in models], as_json, text)


@artwork.command()
def draw(
    text: str, out: OutOption, seed: SeedOption = None, model: ModelOption = None, as_json: JsonOption = False
) -> None:
    """Draw one image from any text, into a .png or .jpg file."""
    from copylift.artwork.drawing import draw_to_file

    with workspace() as opened:
        drawn = draw_to_file(opened, text, out, seed, model)
    warning = f" It {drawn.problem}, so it is not fit to show." if drawn.problem else ""
    emit(drawn, as_json, f"Drew {out}, {drawn.size} pixels a side and marked as generated.{warning}")


@artwork.command()
def draft(
    products: Annotated[list[str] | None, typer.Argument(help="Without any, all not drawn yet.")] = None,
    texts: Annotated[Path | None, typer.Option(help="Draw from rows of `product_id, text` instead.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="This many products or rows only.")] = None,
    count: Annotated[int, typer.Option(min=1, max=32, help="Images for each.")] = 1,
    seed: SeedOption = None,
    model: ModelOption = None,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw images for products from their live copy, and put them to review."""
    from copylift.artwork.drafting import draw_for_products, draw_for_texts
    from copylift.files.columns import parse_column_map

    if products and texts:
        raise InputError("Name products or give --texts, not both.")
    options: dict[str, Any] = {"limit": limit, "count": count, "seed": seed, "model_id": model}
    with workspace() as opened:
        if texts:
            added = draw_for_texts(opened, texts, column_map=parse_column_map(column_map), **options)
        else:
            added = draw_for_products(opened, products, **options)
    emit(added, as_json, _told(added))


@artwork.command()
def add(
    product: Annotated[str | None, typer.Argument()] = None,
    images: Annotated[list[str] | None, typer.Argument(help="Files or links.")] = None,
    file: Annotated[Path | None, typer.Option(help="Rows of `product_id, image`, for many products.")] = None,
    generated: Annotated[bool, typer.Option("--generated", help="They are not photographs.")] = False,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add your own images of a product, and put them to review."""
    from copylift.artwork.uploads import add_file, add_images
    from copylift.files.columns import parse_column_map

    if product and images and not file:
        with workspace() as opened:
            added = add_images(opened, [(product, image) for image in images], generated=generated)
        emit(added, as_json, _told(added))
    elif file and not product:
        with workspace() as opened:
            report = add_file(opened, file, generated=generated, column_map=parse_column_map(column_map))
        rejected = (
            f"\nRejected {report.rejected:,} rows; see {report.rejects_file}. At {report.first_rejected}"
        )
        emit(report, as_json, _told(report) + (rejected if report.rejected else ""))
    else:
        raise InputError("Give a product and its images, or else --file with rows of `product_id, image`.")


@artwork.command()
def judge(
    file: ExamplesArgument = None,
    model: ModelOption = None,
    resnet: Annotated[str | None, typer.Option(help="A ResNet on the Hub, or its folder.")] = None,
    column_map: MapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure drawn images against real ones, best those that the model has not seen."""
    from copylift.artwork.judging import RESNET, judge_artwork
    from copylift.files.columns import parse_column_map

    with workspace() as opened:
        found = judge_artwork(
            opened, file, model_id=model, resnet=resnet or RESNET, column_map=parse_column_map(column_map)
        )
    lines = [f"{'':10}ResNet Fréchet distance (lower is better)  ResNet score"]
    for name in ("drawn", "real", "untrained"):
        figures = getattr(found, name)
        lines.append(f"{name:10}{figures.resnet_frechet_distance:41.1f}{figures.resnet_score:14.2f}")
    lines.append(
        f"From {found.images:,} images a side, by {found.resnet}. These do not compare with a published "
        "FID or Inception score."
    )
    if found.seen:
        lines.append(
            f"The model was trained on {found.seen:,} of them, which flatters it. Give a file of others."
        )
    emit(found, as_json, "\n".join(lines))


def _record(model: "Model") -> dict[str, Any]:
    return {"model": model.model_id, **model.report}


def _summary(model: "Model") -> str:
    report = model.report
    return (
        f"Artwork model {model.model_id} is {'SF-GAN-V2' if report['version'] == 2 else 'SF-GAN'} at "
        f"{report['size']} pixels, trained for {report['steps']:,} steps on {report['images']:,} images."
    )


def _told(added: "Added") -> str:
    lines = [f"Added {added.added:,} images."]
    if added.known:
        lines.append(f"{added.known:,} were there already.")
    lines += [f"Held back {count:,}: the image {problem}." for problem, count in added.held_back.items()]
    if any(version.new and not version.problem for version in added.versions):
        lines.append("No shopper sees one until it is approved: see `copylift review`.")
    return "\n".join(lines)
