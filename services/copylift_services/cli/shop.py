"""Commands for connecting a storefront."""

import shlex
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.readouts import columns

if TYPE_CHECKING:
    from copylift_services.doctor.examining import Diagnosis

commands = typer.Typer()

SERVER = "http://127.0.0.1:8400"
Url = Annotated[str, typer.Option(help="Where `copylift serve` answers.")]


@commands.command()
def doctor(
    url: Url = SERVER,
    page: Annotated[
        str | None, typer.Option(metavar="URL", help="A product page, whose tag, key and product are tried.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Follow a test visitor from copy to view to order to readout. Exits with 1 if a link is broken."""
    from copylift_services.doctor.calls import check_url
    from copylift_services.doctor.examining import examine

    addresses = check_url(url, "--url"), page and check_url(page, "--page")
    with workspace() as opened:
        diagnosis = examine(opened, *addresses)
    emit(diagnosis, as_json, _diagnosis_text(diagnosis))
    if diagnosis.broken:
        raise typer.Exit(1)


def _diagnosis_text(diagnosis: "Diagnosis") -> str:
    traffic = diagnosis.traffic

    def shares(whole: int, **parts: int) -> str:
        named = (f"{part / whole:.1%} {name.replace('_', ' ')}" for name, part in parts.items() if whole)
        return f": {', '.join(named)}." if whole else "."

    orders = shares(
        traffic.orders,
        have_no_visitor=traffic.orders_without_visitor,
        have_a_visitor_but_no_view=traffic.orders_without_view,
        name_no_known_product=traffic.orders_of_unknown_products,
    )
    views = shares(traffic.views, have_no_copy_version=traffic.views_without_copy)
    return (
        f"{columns((link.name, link.state, link.detail) for link in diagnosis.links)}\n\n"
        f"Orders since {traffic.since}, {traffic.orders:,}{orders}\n"
        f"Views since {traffic.since}, {traffic.views:,}{views}\n\n"
    ) + (f"The broken link is: {diagnosis.broken}." if diagnosis.broken else "Every link holds.")


@commands.command()
def example_shop(port: Annotated[int, typer.Option(min=0, max=65535)] = 8080, url: Url = SERVER) -> None:
    """Run a shop of three products that uses the script, with a workspace and tests of its own."""
    from copylift.serving.probe import passing_keys
    from copylift.settings import read_settings
    from copylift.store.workspace import create_home, open_workspace
    from copylift_services.doctor.calls import check_url
    from copylift_services.example_shop.shop import Shop
    from copylift_services.example_shop.stock import IMAGE_TEST, TEST, stock

    check_url(url, "--url")
    settings = read_settings()
    create_home(settings)
    apart = settings.apart("example-shop")
    with open_workspace(apart) as opened, passing_keys(opened, "example shop") as keys:
        stock(opened)
        try:
            shop = Shop(port, url, *keys)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Give another --port."
            ) from None
        typer.echo(
            f"The shop is at {shop.url}. It shows its own copy until the service answers at {url}.\n"
            "In another terminal:\n\n"
            f"  export COPYLIFT_HOME={shlex.quote(str(apart.home))} COPYLIFT_DATABASE_URL=\n"
            "  copylift serve &\n"
            f"  copylift experiment report {TEST}   # after you have looked and bought\n"
            f"  copylift experiment report {IMAGE_TEST}\n"
        )
        with shop, suppress(KeyboardInterrupt):
            shop.serve_forever()
