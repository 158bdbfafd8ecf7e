"""Facts from labelled values: a product's attributes, and lines such as "Closure: Zip"."""

import re
from collections.abc import Iterable, Iterator

from copylift.writing.brief import Fact
from copylift.writing.phrases import COUNTED, QUALITY, is_part, is_plural, joined, lowered, with_article

MOST_VALUE_WORDS = 6

_BOOKKEEPING = re.compile(
    r"\b(?:\w*id|code|sku|ean|upc|gtin|mpn|url|link|price|cost|rating|reviews?|warranty|date|timestamp|model|"
    r"images?|tags?|categor\w+|brand|vendor|manufacturer|seller|stock|status|condition|sale|new|recommends?|"
    r"collection|series|name|title|description|number|num|care|sizes?|service|shipping|tax|age|primary|"
    r"availability|published|disclaimer|note|handle$)\b"
)
_EMPTY = re.compile(
    r"n/?a|no|none|nil|false|other|others|unknown|default.*|not .*|0(?:\.0)?(?: ?[a-z]+)?|-+", re.IGNORECASE
)
_ASPECT = re.compile(r"(.+?) (shape|colou?r|finish|design|pattern|material|fabric|type|style)")
_ASPECTS = ("shape", "colour", "color", "finish", "material", "fabric", "design", "pattern", "type", "style")
_MEASURED = ("height", "width", "length", "depth", "diameter", "thickness", "weight")
_MEASURE = re.compile(
    r"\d+(?:\.\d{1,3})? ?(?:[cm]?m|in|inch|inches|ft|k?g|lbs?|oz|ml|l|litres?|liters?)", re.IGNORECASE
)
_ACRONYM = re.compile(r"\b(?:usb|[lw]an|hdmi|led|sim)\b")
_WORDY = re.compile(r"[^\W\d_]{2}")


def labelled_facts(pairs: Iterable[tuple[str, str]]) -> Iterator[Fact]:
    """The most telling first. Labels are in lower case."""
    aspects: dict[str, dict[str, str]] = {}
    plain: list[Fact] = []
    measures: dict[str, str] = {}
    lines: list[Fact] = []
    pairs = [(label, value.strip(" ,.;-")) for label, value in pairs]
    denied = {label.rpartition(" ")[2] for label, value in pairs if value.lower() in ("no", "none", "false")}
    for label, value in pairs:
        if not _is_usable(label, value):
            continue
        aspect = _ASPECT.fullmatch(label)
        if aspect and (part := aspect[1].split(" / ")[0].split()[-1]) in COUNTED - {"box", "body", "door"}:
            if part not in denied and not value.isdigit():  # "Battery Type: 1" beside "Inbuilt Battery: No"
                aspects.setdefault(part, {})[aspect[2]] = lowered(joined(value))
        elif label in _MEASURED:
            measures |= {label: value.lower()} if _MEASURE.fullmatch(value) else {}
        elif fact := _telling_fact(label, value):
            plain.append(fact)
        elif fact := _line(label, value):
            lines.append(fact)
    yield from (Fact("part", _described(part, values)) for part, values in aspects.items())
    yield from plain
    weight = measures.pop("weight", None)
    if sizes := [f"{value} in {label}" for label, value in measures.items()]:
        yield Fact("predicate", f"measures {joined(', '.join(sizes[:3]))}")
    if weight:
        yield Fact("predicate", f"weighs {weight}")
    yield from lines


def _is_usable(label: str, value: str) -> bool:
    return (
        0 < len(value.split()) <= MOST_VALUE_WORDS
        and not _BOOKKEEPING.search(label.replace("number of", "").replace("lid", ""))
        and not _EMPTY.fullmatch(value)
        and not re.search(r"[:;<>{}|*?!_]|//|\.\s", value)
    )


def _described(part: str, values: dict[str, str]) -> str:
    """`Dial Shape: Round` and `Dial Color: Black` give "a round black dial"."""
    said = [re.sub(rf"\s*\b{part}s?\b", "", values[aspect]) for aspect in _ASPECTS if aspect in values]
    said = [words for words in said if words.lower() not in ("yes", "true")][:2]
    if len(said) == 2 and not set(said[0].split()).isdisjoint(said[1].split()):
        said = [max(said, key=len)]
    return _part(" ".join(said), part)


def _part(value: str, noun: str) -> str:
    has_noun = re.search(
        rf"\b{re.escape(noun.split()[-1].removesuffix('s'))}|\bsleeveless", value, re.IGNORECASE
    )
    phrase = value if has_noun else f"{value} {noun}".strip()
    return with_article(re.sub(r"\bsleeve$", "sleeves", phrase) if noun == "sleeve" else phrase)


def _telling_fact(label: str, value: str) -> Fact | None:
    said = re.sub(r"(?<=boy)'s|(?<=girl)'s", "s", lowered(joined(value))).replace("men's", "men")
    if said in ("yes", "true"):
        if QUALITY.fullmatch(label):
            return Fact("predicate", f"is {label}")
        return Fact("part", with_article(label)) if is_part(label) else None
    if QUALITY.fullmatch(said) and not is_part(label):  # "Strap: Adjustable" is said of the strap
        return Fact("predicate", f"is {said}")
    if re.fullmatch(r"(?:main |body |outer )?(?:material|fabric)s?(?: type| composition)?", label):
        return (
            Fact("material", said.replace("wooden", "wood"))
            if _WORDY.search(said) and "outer" not in label
            else _outer(said)
        )
    if re.fullmatch(r"colou?rs?(?: name)?", label):
        return Fact("predicate", f"comes in {said}") if _WORDY.search(said) else None
    if re.fullmatch(r"(?:ideal|suitable|designed|recommended) for", label):
        is_name = bool(re.search(r"\d|[A-Z]{2}", value))
        return Fact("predicate", f"is {label} {joined(value) if is_name else said}")
    if label in ("country of origin", "made in"):
        return Fact("predicate", f"is made in {value}")
    if pack := re.fullmatch(r"(pack|set) of (?!1$)\d+", said if said[0].isalpha() else f"{label} {said}"):
        return Fact("predicate", f"comes as a {pack[0]}")
    if (things := re.fullmatch(r"(?:number|no\.?) of (\w+(?: \w+)?)", label)) and value.isdigit():
        is_counted = int(value) > 1 and is_plural(things[1].split()[-1]) and "content" not in label
        return (
            Fact("part", f"{value} {_ACRONYM.sub(lambda word: word[0].upper(), things[1])}")
            if is_counted
            else None
        )
    noun = "capacity" if label.endswith(" capacity") and "weight" not in label else label
    if noun in COUNTED - {"shade", "back", "box", "door"} and len(said.split()) <= 3 and not said.isdigit():
        return Fact("part", _part(said, noun))
    return Fact("part", f"a thread count of {value}") if label == "thread count" else None


def _outer(material: str) -> Fact:
    return Fact("part", with_article(f"{material} outer layer"))


def _line(label: str, value: str) -> Fact | None:
    label = label.removeprefix("other ")
    is_plain = re.fullmatch(r"[a-z]+(?: [a-z]+){0,2}", label) and _WORDY.search(value)
    is_obvious = re.search(r"^(?:product )?type$|^for$|gender|packag|organic|box", label)
    if is_plain and not is_obvious and value.lower() not in ("yes", "true", label):
        return Fact("note", f"{label.capitalize()}: {value}.")
    return None
