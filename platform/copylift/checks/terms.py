"""Reading a statement as terms: words, fixed phrases, and numbers with their units."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from copylift.checks.lexicon import Role, Sense, lexicon, look_up

NAME = "\ue000"
"""Stands in, letter for letter, for a product's title or brand."""

Setting = Literal["", "purpose", "advice"]

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"""(?P<price>[$€£₹¥]\s?\d+(?:[,.]\d+)*|(?:rs|inr|usd|eur|gbp)\b\.?\s?\d[\d,]*)
    |(?P<top>\#\s?1\b|no\.?\s?1\b(?![,.]?\d))
    |(?P<word>[x×](?=\s?\d)|[{_UNSPACED}]|[^\W\d_½¼¾][^\W_{_UNSPACED}]*(?:'[a-z]{{1,2}}\b)?|&)
    |(?P<number>\d+\s[13]/[248]\b|(?:\d+\s?)?[½¼¾]|\d+(?:[.,/]\d+)*)
    |(?P<name>{NAME}+(?:'s\b)?)
    |(?P<mark>(?<=\d)(?:''|["”″'])|[%°€£$₹,:()]|\s[-–]+\s|—|--)""",
    re.VERBOSE,
)
_FOLDED = str.maketrans("’‘ʼİ\u2010\u2011", "'''i--")

_FRACTION = re.compile(r"(?:(\d{1,6})\s?)??(?:([½¼¾])|\b([1357])/([248]))")

_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: value for value, word in enumerate(_COUNTING.split(), 1)} | {
    "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "hundred": 100,
}  # fmt: skip
_FACTORS: dict[str, dict[str, float]] = {
    "mm": {"mm mms millimetre millimeter": 1, "cm centimetre centimeter": 10, "m mtr metre meter": 1000},
    "inch": {"in inch inche \" ” ″ ''": 1, "ft foot feet '": 12, "yd yard": 36},
    "ml": {"ml millilitre milliliter": 1, "cl": 10, "l ltr litre liter": 1000},
    "g": {"mg": 0.001, "g gm gram": 1, "kg kilo kilogram": 1000},
    "oz": {"oz ounce": 1, "lb pound": 16},
    "month": {"month mth": 1, "year yr": 12},
    "day": {"day": 1, "week": 7},
    "minute": {"min minute": 1, "h hr hour": 60},
    "w": {"w watt": 1, "kw": 1000},
    "v": {"v volt": 1},
    "°": {"° degree": 1},
    "%": {"% percent": 1},
    **{
        unit: {unit: 1} for unit in ("gb", "mb", "tb", "mah", "mbps", "ghz", "mhz", "hz", "atm", "gsm", "rpm")
    },
}
_UNITS = {
    spelling: (unit, factor)
    for unit, factors in _FACTORS.items()
    for spellings, factor in factors.items()
    for singular in spellings.split()
    for spelling in ([singular, singular + "s"] if len(singular) > 1 and singular != "in" else [singular])
}
SIZE_UNITS = frozenset({"mm", "inch", "ml", "g", "oz"})
_MONEY = frozenset(
    {"€", "£", "$", "₹", "dollar", "dollars", "euro", "euros", "rupee", "rupees", "usd", "eur", "inr"}
)
_EXTENTS = {
    "long": "length",
    "wide": "width",
    "high": "height",
    "tall": "height",
    "deep": "depth",
    "thick": "thickness",
}
_MULTIPLES: dict[float, tuple[str, ...]] = {1: ("single",), 2: ("double",), 3: ("triple",)}
_UNCOUNTED = frozenset({"ways", "looks", "things", "reasons", "words", "worlds", "occasions", "seasons"})
_LETTER_SIZES = {"S": "small", "M": "medium", "L": "large"}
_MARKS: dict[str, Role] = {",": "comma", ":": "colon"}
_PRICE = Sense("price", "claim", claim="price")
_SENSES = {
    "price": _PRICE,
    "top": Sense("number_one", "claim", claim="superlative"),
    "name": Sense(NAME, "name"),
}


@dataclass(slots=True, eq=False)
class Term:
    word: str
    start: int
    end: int
    sense: Sense
    key: str
    role: Role
    unit: str = ""
    # What `phrases.read` finds out.
    heads: tuple["Term", ...] = ()
    """The parts or measures that it describes."""
    described: tuple["Term", ...] = ()
    """For a number, the terms that follow it in its phrase."""
    last: "Term | None" = None
    """The last term of its phrase."""
    group: int = 0
    loose: bool = False
    """It may describe the whole product, and not its heads."""
    asserted: bool = False
    """It stands where a product's properties are given: after "has", "is" or "made of", or as a subject."""
    denied: bool = False
    far_from_denial: bool = False
    """A verb stands between: "never leave it in the rain", but also "never be late with this watch"."""
    setting: Setting = ""

    def become(self, sense: Sense) -> None:
        self.sense, self.key, self.role = sense, sense.key, sense.role


def folded(text: str) -> str:
    """In lower case and with one kind of apostrophe, at the same length."""
    return text.lower() if text.isascii() else text.translate(_FOLDED).lower()


def read_terms(statement: str) -> list[Term]:
    terms, stems = [], []
    for match in _TOKEN.finditer(folded(statement)):
        word, kind = match[0], match.lastgroup
        if kind == "word":
            stem, sense = look_up("not" if word.endswith("n't") else "x" if word == "×" else word)
        elif kind == "number":
            stem, sense = word, Sense(word, "number")
        else:
            stem, sense = word, _SENSES.get(kind or "") or Sense(word, _MARKS.get(word, "pause"))
        terms.append(Term(word, match.start(), match.end(), sense, sense.key, sense.role))
        stems.append(stem)
    return _with_quantities(_with_phrases(terms, stems), statement)


def _with_phrases(terms: list[Term], stems: list[str]) -> list[Term]:
    phrases, joined, resume = lexicon().phrases, [], 0
    for at, opening in enumerate(zip(stems, [*stems[1:], ""], strict=False)):
        if at < resume:
            continue
        term = terms[at]
        for phrase, sense in phrases.get(opening, ()):
            if tuple(stems[at : at + len(phrase)]) == phrase:
                resume = at + len(phrase)
                term.word = " ".join(one.word for one in terms[at:resume])
                term.end = terms[resume - 1].end
                term.become(sense)
                break
        joined.append(term)
    return joined


def _with_quantities(terms: list[Term], statement: str) -> list[Term]:
    kept: list[Term] = []
    amounts: list[tuple[Term, float]] = []  # those of "20 x 30", which wait for one unit
    for term, following in zip(terms, [*terms[1:], None], strict=False):
        before = kept[-1] if kept else None
        if before and amounts and amounts[-1][0] is before and _takes_unit(before, term, following):
            unit, factor = _UNITS[term.word]
            for number, amount in amounts:
                number.become(Sense(f"{amount * factor:.10g} {unit}", "number"))
                number.unit = unit
            before.end, amounts = term.end, []
            continue
        if before and before.role == "number":
            if term.word in _MONEY or (before.unit == "%" and term.word == "off"):
                before.become(_PRICE)
                before.end = term.end
                continue
            if before.unit and term.word in _EXTENTS:
                term.become(Sense(_EXTENTS[term.word], "measure"))
        if term.word in ("3/4", "¾") and following and following.key in ("sleeve", "length"):
            term.become(Sense("three_quarter", "feature"))
        elif (value := _amount(term, before, following)) is not None:
            term.become(Sense(f"{value:.10g}", "number", _MULTIPLES.get(value, ())))
            amounts.append((term, value))
        elif term.word == "pure" and following and following.role == "material":
            term.become(Sense("100 %", "number"))
            term.unit = "%"
        elif term.word not in ("x", "×", "by", "to", "-"):
            amounts = []
            if size := _LETTER_SIZES.get(statement[term.start : term.end]):
                term.become(Sense(size, "size") if statement[term.end : term.end + 2] != ".A" else term.sense)
        kept.append(term)
    return kept


def _takes_unit(number: Term, term: Term, following: Term | None) -> bool:
    if term.word == "in":  # "2 in wide", but not "2 in navy"
        return following is None or following.word in _EXTENTS or following.word in ("x", ",", ")")
    return term.word in _UNITS and term.start - number.end <= 1


def _amount(term: Term, before: Term | None, following: Term | None) -> float | None:
    if term.role != "number":
        if term.word not in _NUMBER_WORDS:
            return None
        if following and following.word in _UNCOUNTED:
            term.become(Sense(term.word, "other"))  # "two ways to wear it"
            return None
        counts = following and (
            following.role in ("part", "shape", "feature", "measure") or following.word in _UNITS
        )
        if term.word == "one" and (not counts or (before and before.role in ("article", "pointer"))):
            term.become(Sense("one", "other"))
            return None
        return _NUMBER_WORDS[term.word]
    digits = re.sub(r",(?=\d{3}\b)", "", term.word).replace(",", ".")
    if parts := _FRACTION.fullmatch(digits):
        whole, sign, above, below = parts.groups()
        return float(whole or 0) + (unicodedata.numeric(sign) if sign else int(above) / int(below))
    # A date, a version or a long code is compared as it is written.
    return float(digits) if len(digits) <= 10 and digits.replace(".", "", 1).isdecimal() else None
