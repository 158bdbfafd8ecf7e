"""What a product's image is drawn from, and learnt with."""

from copylift.catalog.products import Product
from copylift.files.tables import column_key

COLOUR_NAMES = {"color", "colour", "basecolor", "basecolour", "primarycolor", "primarycolour"}


def captions_of(product: Product) -> list[str]:
    """Its name alone, and with its description."""
    return list(dict.fromkeys([caption_of(product, ""), caption_of(product, product.description)]))


def caption_of(product: Product, copy: str) -> str:
    """Copy need not repeat the title, and neither need say the colour. Of several colours, none is named."""
    colour = next(
        (value for name, value in product.attributes.items() if column_key(name) in COLOUR_NAMES), ""
    )
    if colour.lower() in product.title.lower() or "," in colour:
        colour = ""
    return " ".join(filter(None, [colour, product.title, copy]))
