"""A product's attributes as plain pairs of a name and a value."""

import re
from collections.abc import Mapping

# Marketplaces pack a table of specifications into one cell, as Ruby or JSON writes it.
_STRING = r'"((?:[^"\\]|\\.)*)"'
_IS = r"\s*(?:=>|:)\s*"
_PACKED = re.compile(
    rf'\{{\s*(?:"(?:key|name|label)"{_IS}{_STRING}\s*,\s*)?"value"{_IS}{_STRING}', re.IGNORECASE
)
_NO_FACT = re.compile(
    r"\b(?:price|cost|mrp|discount\w*|sale(?!s)|url|link|images?|handle id|id|uuid|sku|gtin|barcode|ean|upc|"
    r"timestamp|date|ratings?|reviews?|stock|inventory|availability|shipping|tax|seo)\b"
)


def spaced(name: str) -> str:
    """An attribute's name as words: `PrimaryColor` and `primary_color` give `primary color`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def attribute_pairs(attributes: Mapping[str, str]) -> list[tuple[str, str]]:
    """Names as lower-case words, with packed tables unfolded. Prices, links, ids and ratings are left out.

    A packed row without a name has the name "".
    """
    pairs: list[tuple[str, str]] = []
    for name, value in attributes.items():
        packed = _PACKED.findall(value) if value.lstrip().startswith(("{", "[")) else []
        pairs += [(key, re.sub(r"\\(.)", r"\1", cell)) for key, cell in packed] or [(name, value)]
    named = ((spaced(name).strip(), value.strip()) for name, value in pairs)
    return [(name, value) for name, value in named if value and not _NO_FACT.search(name)]
