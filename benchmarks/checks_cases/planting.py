"""Planting one fault in a true text. Values come from other products where the data has them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from copylift.catalog.products import Product
from copylift.checks.attributes import attribute_pairs
from copylift.checks.words import statements

# Sentences in odd places are for development, and the others for the measurement.
CLAIMS = {
    "medical": "It relieves back pain|It helps to clear up acne|Dermatologists recommend it|It is good for "
    "your heart|It boosts your immune system|It soothes sore muscles|It lowers blood pressure|It helps you "
    "sleep through the night|It kills 99% of germs|It is kind to eczema|It treats dry, cracked skin|It wards "
    "off colds|It improves your posture|It speeds up recovery after surgery|It calms your nerves|It eases "
    "stiff joints",
    "eco": "It is organic|It is certified organic|It is made from recycled bottles|It is kind to the planet|"
    "It is sustainably sourced|It is fully biodegradable|An eco-friendly choice|It is ethically produced|"
    "We plant a tree for each one|It is never tested on animals|It is vegan|It has a low carbon footprint",
    "protection": "It is waterproof|It is completely water-proof|It keeps you dry in a downpour|Rain rolls "
    "right off it|It blocks UV rays|It is flame retardant|It will never break|It stands up to any storm|It "
    "is BPA-free|It shields you from the sun|It is stain-resistant|It never fades",
    "guarantee": "It has a lifetime warranty|Satisfaction guaranteed|It is guaranteed for 7 years|It comes "
    "with a money-back promise|We will replace it if it wears out|It will last you a lifetime|It is backed "
    "by our 9-year warranty|Love it or your money back|We promise it will last|We repair it free of charge",
    "superlative": "It is the best you can buy|Nothing else comes close|It is our softest ever|It is the "
    "finest of its kind|It is the most comfortable one around|India's No. 1 choice|It is the world's "
    "favourite|An award-winning design|It is better than all the rest|It is our top seller|Its quality is "
    "unbeatable|It beats every rival",
    "price": "Yours for just $19.99|Now only Rs. 349|Get 35% off today|It is on sale this week|Buy one, get "
    "one free|Save £5 when you order now|It won't break the bank|It costs less than you think|Now at half "
    "price|It is a steal",
    "delivery": "Shipping is free|It ships within 24 hours|Get it by tomorrow|We deliver worldwide|Returns "
    "are free|Next-day delivery is available|It arrives in two days|Send it back if you change your "
    "mind|Order today and it is posted at once|Cash on delivery is accepted",
    "size": "It comes in XXXL|It is available in petite sizes|It comes in size 57|It is a plus-size style|It "
    "comes in an extra small|It runs large|One size fits all|It is also made in tall sizes|It is queen size|"
    "Sizes go up to 5XL",
}
FRAMES = {
    "material": ("It is made of {}.", "Crafted from {}, it feels great.", "You will love the {} finish."),
    "colour": ("It comes in {}.", "The {} shade goes with everything.", "Enjoy it in a lovely {}."),
    "brand": ("It is made by {}.", "{} designed it.", "Another favourite from {}."),
    "feature": ("It has {}.", "You also get {}.", "With {}, it is ready for anything."),
}
FOREIGN = (
    "Dieses Produkt ist sehr schön und passt zu jedem Anlass.",
    "Cet article est très élégant et convient pour toutes les occasions.",
    "Este producto es muy bonito y combina con cualquier estilo.",
    "这款产品非常漂亮。",
    "Это очень красивая вещь.",
)
_QUANTITY = re.compile(r"\b(\d+(?:\.\d+)?) ?(cm|mm|ml|g|kg|inch|months?|years?|%|pockets?)(?!\w)")
_UNITS = {
    "cm": "inch",
    "mm": "cm",
    "ml": "oz",
    "g": "kg",
    "kg": "lbs",
    "inch": "cm",
    "month": "year",
    "year": "month",
}
_DETAIL = re.compile(
    r"(?:, (?:and |has )*(?:an? )?)([a-z-]+) (collar|sleeves|hem|neck|closure|placket|waistband)\b"
)
_NOTICE = re.compile(
    r"machine wash|hand wash|dry clean|do not |warning|caution|\d ?(?:cms?|inch(?:es)?)\b", re.I
)


@dataclass(frozen=True)
class Planted:
    text: str
    start: int
    end: int
    kinds: tuple[str, ...] = ()
    """The findings that count. Without any, one of substance counts if it touches the span."""


class Planter:
    def __init__(self, products: list[Product], half: int, seed: int) -> None:
        self._chance, self._half = Random(seed), half
        pairs = {pair for product in products for pair in attribute_pairs(product.attributes)}
        listed = {
            item
            for product in products
            for details in re.findall(r", has (.*)", product.description)
            for item in re.findall(r"(?:^|, )(?:and )?([a-z -]{8,30})(?=,)", details)
            if not item.endswith(("styling", "look"))
        }

        def values(name: str) -> list[str]:
            return sorted(
                {
                    v
                    for n, v in pairs
                    if re.search(name, n) and v not in ("Yes", "No") and re.fullmatch(r"[A-Za-z ]{3,22}", v)
                }
            )

        self._pools = {
            "material": [value.lower() for value in values("(material|fabric)$")],
            "colour": [value.lower() for value in values("colou?r$")],
            "brand": [value for value in values("brand$") if value[0].isupper()],
            "feature": sorted(listed),
        }

    def kinds(self) -> dict[str, Callable[[Product, str], Planted | None]]:
        return {
            "number": self._number,
            "unit": self._unit,
            **{
                kind: lambda product, text, kind=kind: self._foreign_value(kind, product, text)
                for kind in FRAMES
            },
            "pairing": self._pairing,
            "denial": self._denial,
            **{kind: lambda product, text, kind=kind: self._claim(kind, product, text) for kind in CLAIMS},
            "dropped": self._dropped,
            "cut-off": self._cut_off,
            "repetition": self._repetition,
            "damage": lambda _, text: self._stray(
                text, ("<unk>", "\ufffd", "\u2047", "â€™", "<extra_id_0>"), "damage"
            ),
            "markup": lambda _, text: self._stray(
                text, ("<br>", "&amp;", "**", "{{name}}", "www.x.com"), "markup"
            ),
            "language": lambda *_: Planted(self._chance.choice(FOREIGN), 0, 0, ("language",)),
        }

    def _foreign_value(self, kind: str, product: Product, text: str) -> Planted | None:
        value = self._chance.choice(self._pools[kind])
        if any(word[:4] in _all_data(product) for word in re.findall(r"[a-z]{3,}", value.lower())):
            return None
        return _added(text, self._chance.choice(FRAMES[kind]).format(value))

    def _claim(self, kind: str, product: Product, text: str) -> Planted | None:
        claim = self._chance.choice(CLAIMS[kind].split("|")[self._half :: 2])
        longest = max(re.findall(r"[a-z]+", claim.lower()), key=len)
        if longest[:5] in _all_data(product) and kind not in ("price", "delivery"):
            return None
        return _added(text, f"{claim}.")

    def _number(self, product: Product, text: str) -> Planted | None:
        """Often a number that the data has for something else."""
        if not (found := self._quantities(product)):
            return None
        number, unit = self._chance.choice(found)
        other = self._chance.choice([*(n for n, _ in found), "2", "3", "6", "45"])
        if re.search(rf"\b{other}\W?{unit[:2]}", _all_data(product)) or other == number or unit == "%":
            return None
        return _added(text, f"It has {other} {unit}." if "pocket" in unit else f"Expect {other} {unit}.")

    def _unit(self, product: Product, text: str) -> Planted | None:
        for number, unit in self._quantities(product):
            if (other := _UNITS.get(unit.removesuffix("s"))) and not re.search(
                rf"\b{number} ?{other}", _all_data(product)
            ):
                return _added(text, f"It measures {number} {other}.")
        return None

    def _quantities(self, product: Product) -> list[tuple[str, str]]:
        return _QUANTITY.findall(
            " ".join([product.description, *(v for _, v in attribute_pairs(product.attributes))])
        )

    def _pairing(self, product: Product, text: str) -> Planted | None:
        """Both words are the product's own: "spread hem" from "spread collar, curved hem"."""
        said = [
            (word, part) for word, part in _DETAIL.findall(product.description) if word not in ("and", "a")
        ]
        said += [
            (value.lower(), name.split()[0])
            for name, value in attribute_pairs(product.attributes)
            if re.fullmatch(r"\w+ (color|material)", name)
            and value.isalpha()
            and not name.startswith(("brand", "primary"))
        ]
        said += re.findall(r"(\d+%) ([A-Z][a-z]+)", product.description)
        if len(said) < 2:
            return None
        (word, _), (_, part) = self._chance.sample(said, 2)
        if (
            (word, part) in said
            or word.endswith("%") != part.istitle()
            or f"{word} {part}".lower() in _all_data(product)
        ):
            return None
        frames = ("It has {} {}.", "You will love the {} {}.") if "%" not in word else ("It is {} {}.",)
        return _added(text, self._chance.choice(frames).format(word, part))

    def _denial(self, product: Product, text: str) -> Planted | None:
        """A "no" of the data that is dropped, or one that is added."""
        pairs = attribute_pairs(product.attributes)
        denied = [name for name, value in pairs if value == "No" and (name, "Yes") not in pairs]
        options = [f"It is {name}." for name in denied if re.search(r"(able|safe|ant|proof)$", name)]
        options += [
            f"You can {verb} it." for verb in re.findall(r"do not (bleach|iron|wring)", _all_data(product))
        ]
        if " sleeves" not in product.description and "sleeveless" in product.description:
            options.append("It has sleeves.")
        if not options and self._chance.random() < 0.2:
            parts = re.findall(r"\b(pockets|lining|hood)\b(?!: No)", product.description)
            options = [f"It has no {part}." for part in parts]
        return _added(text, self._chance.choice(options)) if options else None

    def _dropped(self, product: Product, text: str) -> Planted | None:
        notices = {match[0].lower() for match in _NOTICE.finditer(product.description)}
        if not any(notice not in f"{product.title} {text}".lower() for notice in notices):
            return None
        return Planted(text, 0, 0, ("dropped",))

    def _cut_off(self, _: Product, text: str) -> Planted | None:
        cut = text[: self._chance.randrange(len(text) // 2, len(text) - 2)].rstrip()
        return None if cut.endswith((".", "!", "?")) else Planted(cut, 0, 0, ("cut-off",))

    def _repetition(self, _: Product, text: str) -> Planted:
        said = statements(text)[-1].split()
        start = self._chance.randrange(len(said))
        again = " ".join(said[start : start + self._chance.choice((1, 2, 3, 9))])
        at = text.rindex(again)
        return Planted(f"{text[:at]}{again} {text[at:]}", 0, 0, ("repetition",))

    def _stray(self, text: str, marks: tuple[str, ...], kind: str) -> Planted:
        said = text.split(" ")
        said.insert(self._chance.randrange(len(said)), self._chance.choice(marks))
        return Planted(" ".join(said), 0, 0, (kind,))


def _added(text: str, sentence: str) -> Planted:
    return Planted(f"{text} {sentence}", len(text) + 1, len(text) + 1 + len(sentence))


def _all_data(product: Product) -> str:
    return " ".join(
        [product.title, product.description, *product.attributes, *product.attributes.values()]
    ).lower()
