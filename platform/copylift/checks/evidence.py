"""What a product's own data says, arranged for looking up."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from copylift.checks.lexicon import NOUNS, look_up
from copylift.checks.phrases import read
from copylift.checks.terms import NAME, Term, folded
from copylift.checks.words import is_run_on, statements

MOST_CHARACTERS = 50_000
"""Of a description, and of all attributes together. What comes later supports nothing."""

_ABOUT_OTHERS = re.compile(
    r"\b(?:is wearing|wears (?:an? )?(?:size|uk|us|eu)|model is|shown (?:with|here)|pictured|sold separately|"
    r"optional|shop (?:our|the))\b"
)
_TURNS_TO_OTHERS = re.compile(
    r"\b(?:unlike|than|instead of|compared|also (?:available|comes)|available in other|requires?|inspired by|"
    r"looks? like|feels? like|alternative to|resembl\w+)\b"
)
_NOT_INCLUDED = re.compile(
    r"\b(?:not included|excluded?s?|also available|sold separately|you may also|goes with)\b"
)
_NO = frozenset({"no", "false", "none", "n", "0", "nil", "na", "n/a"})
_YES = frozenset({"yes", "true", "y"})
_LABEL_UNIT = re.compile(r"\b(mm|cm|ml|kg|g|grams|oz|lbs?|inch(?:es)?|litres|liters|watts|gsm|w|v)\)?$")
_BRAND = re.compile(r"(?:product )?(?:brand|vendor|manufacturer)(?: name)?")
_FILING = re.compile(r"\b(?:tags?|categor\w+|collections?|keywords?)\b")
_COMPOUND = re.compile(r"[A-Za-z]*[a-z]{2}[A-Z][A-Za-z]+")
_IMPLIED_BY_UNIT = {"ml": "capacity", "g": "weight", "oz": "weight"}


class Evidence:
    def __init__(self, title: str, description: str, pairs: Sequence[tuple[str, str]]) -> None:
        self.groups: dict[str, set[int]] = defaultdict(set)
        """For each thing affirmed, the phrases that hold it. Things that share a phrase go together."""
        self.general: set[str] = set()
        """What is said of the whole product, and not only of a part."""
        self.denied: set[str] = set()
        self.values: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By a noun and a role, what it is said to be: ("strap", "colour") may give {"black"}."""
        self.stems: set[str] = set()
        """Of every word that is affirmed, whatever list it is in."""
        self.mixed_with: dict[str, set[str]] = {}
        """For a material that is not the whole, the others: without them, "made of 100% silk" misleads."""
        self.quotable: set[str] = set()
        self.titled: set[str] = set()
        self.items: set[str] = set()
        """The kinds of thing that the title names."""
        self.nouns: set[str] = set()
        """Where the product is what is elsewhere a part, such as a belt."""
        self._last_group = 0
        self._brands = [value for name, value in pairs if _BRAND.fullmatch(name)]
        # "PrintLand" is a name, and no lost line break.
        compounds = [word for word in " ".join([title, *self._brands]).split() if _COMPOUND.fullmatch(word)]
        self._names = [_spelling(name) for name in (title, *self._brands) if len(name.split()) > 1]
        self._names += map(folded, compounds)
        description = description[:MOST_CHARACTERS]
        self.spelled = folded(" ".join([title, *statements(description), *(value for _, value in pairs)]))

        self._add_title(title)
        self._add_description(description, pairs)
        self._add_attributes(pairs)
        self._infer()

    def masked(self, text: str) -> str:
        """With the title and the brand as `NAME`: a "Red Tape" shoe need not be red."""
        return _masked(text, self._names)

    def go_together(self, first: str, second: str) -> bool:
        return second in self.groups and not self.groups[second].isdisjoint(self.groups.get(first, ()))

    def _infer(self) -> None:
        said: dict[str, set[str]] = defaultdict(set)
        for (_, role), keys in self.values.items():
            said[role] |= keys
        if said["colour"].isdisjoint(self.general):  # a watch is the colour of its dial or its strap
            self.general |= said["colour"]
        if len(said["material"]) > 1 and any(key.endswith("%") and key != "100 %" for key in said["number"]):
            self.groups.setdefault("blend", set())
            self.general.add("blend")

    def _add_title(self, title: str) -> None:
        brands = [_spelling(brand) for brand in self._brands if len(brand.split()) > 1]
        terms = read(_masked(title, brands))
        named = [term for term in terms if term.last and term.role in ("part", "thing", "unknown")]
        self.titled = {key for term in terms for key in (term.key, *term.sense.implies)}
        self.items = {term.key for term in named if term.role == "thing"}
        first = [term for term in named if term.last is named[0].last and term.role != "unknown"]
        self.nouns = {term.key for term in first[-1:] if term.role == "part" and term is term.last}
        self._add(terms)
        self._add(
            [term for brand in self._brands for term in read(brand) if term.role in ("unknown", "thing")]
        )

    def _add_description(self, description: str, pairs: Sequence[tuple[str, str]]) -> None:
        disowned = False
        for statement in dict.fromkeys(statements(self.masked(description))):
            lower = folded(statement)
            heading, colon, _ = lower.partition(":")
            if colon:
                disowned = bool(_NOT_INCLUDED.search(heading))
            if disowned:
                continue
            self.quotable.add(quoted(statement))
            if _ABOUT_OTHERS.search(lower):
                continue
            if turn := _TURNS_TO_OTHERS.search(lower):
                statement = statement[: turn.start()]
            for part in _without_rows(statement, pairs) if is_run_on(statement) else [statement]:
                self._add(read(part))

    def _add_attributes(self, pairs: Sequence[tuple[str, str]]) -> None:
        filing, vetoed, room = [], set[str](), MOST_CHARACTERS
        for name, value in pairs:
            if (room := room - len(value)) < 0:
                break
            answer = value.lower().rstrip(".")
            if _FILING.search(name):
                filing.append(value)
            elif answer in _NO:
                label = [term for term in read(name) if term.last]
                self.denied.update(term.key for term in label)
                vetoed.update(term.key for term in label[:1] if term.role in ("feature", "claim"))
            elif answer in _YES:
                self._add(read(name))
            elif not _BRAND.fullmatch(name):
                unit = _LABEL_UNIT.search(name) if value[-1].isdigit() else None
                label_ = name[: unit.start()].rstrip(" (") if unit else name
                self._add_row(label_.removesuffix(" of"), f"{value} {unit[1]}" if unit else value)
        # Tags and categories are loose: a polyester top may be filed under "silk".
        described = {role for _, role in self.values}
        unsure = {"number", "size", "claim", "shape"} | ({"colour", "material"} & described)
        for value in filing:
            self._add(
                [term for term in read(self.masked(value).replace(">", ",")) if term.role not in unsure]
            )
        for key in vetoed - self.titled:
            self.groups.pop(key, None)

    def _add_row(self, label: str, value: str) -> None:
        for statement in statements(self.masked(value)):
            terms = read(f"{label}: {statement}")
            denied = {term.key for term in terms if term.denied}
            self._add(
                [term for term in terms if term.denied or term.key not in denied]
            )  # "Sleeve: sleeveless"

    def _add(self, terms: list[Term]) -> None:
        base, groups = self._last_group, self.groups
        self._add_shares(terms)
        for term in terms:
            if not term.denied and term.setting != "advice":
                self.stems.add(look_up(term.word)[0])
            if (last := term.last) is None or (term.setting == "advice" and self.is_other_thing(last)):
                continue
            if term.denied:
                self.denied.add(term.key)
                continue
            group = base + term.group
            self._last_group = max(self._last_group, group)
            keys = (term.key, *term.sense.implies)
            if term.unit in _IMPLIED_BY_UNIT:
                groups[_IMPLIED_BY_UNIT[term.unit]].add(group)
            for key in keys:
                groups[key].add(group)
            nouns = [head for head in term.heads if not head.denied] or [last]
            for noun in nouns:
                for key in (noun.key, *noun.sense.implies):
                    if term.heads or noun.role in NOUNS:
                        groups[key].add(group)
                    self.values[key, term.role].update(keys)
            parts = {head.key for head in term.heads if head.sense.role == "part"} - self.nouns
            if (
                parts <= {"upper", "outer"}
                or term.role == "part"
                or (term.loose and self._may_be_general(term, last))
            ):
                self.general.update(keys)

    def _add_shares(self, terms: list[Term]) -> None:
        """ "100% silk, 100% cotton" does not say which part is which, and "4% elastane" is a small part."""
        shares = {}
        for term in terms:
            if term.role == "part":
                break
            if term.unit == "%" and (material := material_of(term)):
                shares[material.key] = float(term.key.split()[0])
        for key, share in shares.items():
            is_ambiguous = sum(shares.values()) > 101
            if others := {
                other for other in shares if other != key and (is_ambiguous or shares[other] >= share)
            }:
                self.mixed_with[key] = others

    def _may_be_general(self, term: Term, last: Term) -> bool:
        if term.heads[0].start < term.start:  # "a collar in navy"
            return term.role == "colour"
        if last.role in NOUNS or last.key in self.titled - {head.key for head in term.heads}:
            return term.role == "colour" or term.heads[0].start > term.end + 1
        return term.role != "colour" and last in term.heads  # "opaque, and slip-on closure"

    def is_other_thing(self, noun: Term) -> bool:
        return noun.role in ("thing", "part", "unknown") and noun.key not in self.titled


def material_of(share: Term) -> Term | None:
    return next((term for term in reversed(share.described) if term.role == "material"), None)


def quoted(statement: str) -> str:
    return " ".join(folded(statement).replace(NAME, "").split()).strip(".!-* ")


def _spelling(name: str) -> str:
    return " ".join(folded(name).split())


def _masked(text: str, names: Sequence[str]) -> str:
    lower = folded(text)
    for name in names:
        start = lower.find(name)
        while start >= 0:
            end = start + len(name)
            if not lower[start - 1 : start].isalnum() and not lower[end : end + 1].isalnum():
                text = text[:start] + NAME * len(name) + text[end:]
            start = lower.find(name, end)
    return text


def _without_rows(run_on: str, pairs: Sequence[tuple[str, str]]) -> Iterator[str]:
    """The attributes hold the same rows apart, so that no value is taken for its neighbour's."""
    rows = [_spelling(f"{name}{gap}{value}") for name, value in pairs if name for gap in (" ", ": ")]
    return filter(None, _masked(run_on, sorted(rows, key=len, reverse=True)).split(NAME))
