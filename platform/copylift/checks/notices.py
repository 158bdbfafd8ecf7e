"""Finding a description's statements on size, care and safety."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from copylift.checks.terms import folded
from copylift.checks.words import is_negated, is_run_on, statements

Topic = Literal["safety", "care", "model", "size"]
MOST_WORDS = 45


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_UNIT = _any(
    r"mms?|cms?|m|mtrs?|met(?:er|re)s?|inch(?:es)?|in(?=\s*(?:[.,x)]|$))|ft|feet|yards?",
    r"ml|l|ltrs?|lit(?:er|re)s?|g|gms?|grams?|kgs?|(?:fl\.? ?)?oz|ounces?|lbs?",
)
_NUMBER = r"\d{1,6}(?:[.,/]\d{1,4})?[½¼¾]?"
_AMOUNT = rf"{_NUMBER}(?:[ -]?{_UNIT}\b|[\"”″]|'')"
_MEASURE = re.compile(
    rf"(?<![\w.])(?:{_NUMBER} ?[x×*-] ?){{0,3}}{_AMOUNT}(?: ?[x×/*] ?(?:{_AMOUNT}|{_NUMBER})){{0,3}}"
)
_DIMENSION = _any(
    "height|width|length|depth|diameter|thickness|weight|capacity|quantity|volume|size|dimensions?"
)
_WASHING = _any(
    r"(?:machine|hand|gentle|cold|warm|delicate)[ -]?wash(?:able|ed|ing)?",
    r"wash (?:separately|inside|before|in|at|dark|up ?to|cold|warm|with (?:like|similar|mild|warm|cold|"
    r"soap))",
    r"(?:tumble|line|air|drip|flat)[ -]dry|dry (?:flat|in (?:the )?shade)|(?:dry|spot|wipe)[ -]?clean\w*",
    r"(?:dishwasher|microwave|oven|freezer)[ -](?:safe|proof)",
    r"(?:cool|warm|low|steam) iron|iron (?:on|at|inside|if)",
    r"(?:wipe|clean|dust)(?: \w+){0,2} (?:with|using)(?: \w+){0,4} (?:cloth|sponge|brush|water|soap)",
)
_FORBIDDING = _any("do not|don't|never|avoid|should not be|must not be|not to be")
_MISTREATING = _any(
    "bleach|iron|wash|wring|soak|tumble|dry|brush|scrub|submerge|immerse|expose|microwave|rub|spray|steam",
    "contact|direct|fabric softener|abrasive|harsh|water|perfume",
)
_SAFETY = _any(
    r"warning|caution|(?:danger|hazard\w*)(?![ -]free)|choking|suffocation|strangulation|(?:in)?flammable",
    r"supervis\w+",
    r"small parts|not a toy|unattended|external use|patch test|discontinue|if swallowed|prop(?:osition)? 65",
    r"keep (?:\w+ ){0,2}away from (?:\w+ ){0,2}(?:child\w*|fire|flames?|heat|eyes|pets|babies)",
    r"(?:keep )?out of (?:the )?reach|not (?:suitable|intended|recommended|safe) for",
    r"(?:avoid )?contact with (?:the |your )?eyes|consult (?:a|your)|allerg(?:ens?|y advice)",
    r"(?:may contain|contains) (?:\w+ ){0,2}(?:(?:pea)?nuts?|latex|nickel|gluten|milk|soya?|magnets?|"
    r"alcohol)",
    r"(?:indoor|adult) use only|ages? \d+ ?(?:\+|(?:years )?and (?:up|over))",
    r"max(?:imum|\.)? (?:\w+ )?(?:load|weight|wattage)|safety (?:note|information|instructions?)",
    rf"{_FORBIDDING} (?:swallow|ingest|inhale|leave|exceed|use|touch|apply|place|put|allow|overload|"
    rf"overfill)",
    "achtung|warnung|avertissement|advertencia|avvertenz[ae]|waarschuwing",
)
_CARE = _any(
    _WASHING,
    rf"{_FORBIDDING} (?:\w+ ){{0,2}}{_MISTREATING}",
    r"(?:care|washing|cleaning)(?: \w+)? ?: ?-? ?\w|professional(?:ly)? (?:\w+ )?clean",
    r"(?:no|non?[ -]chlorine) bleach|(?:gentle|delicate) cycle",
    r"cloth wipe|wipe (?:it|them|clean)|washable|store (?:it |them )?in|keep (?:it |them )?(?:dry|away)",
    "(?:maschinen|hand)wäsche|waschbar|lavage|lavable|lavar|lavaggio|wasbaar",
)
_WORN = _any(
    r"(?:is wearing|wears) (?:an? |the )?(?:\w+ )?(?:size|\d+|x*-?(?:[sml]|small|medium|large))\b", r"is \d'"
)
_SIZING = _any(
    r"(?:runs?|fits?) (?:a \w+ |slightly )?(?:small|large|big|narrow)|true to size|(?:one|free) size",
    r"siz(?:e|ing) (?:up|down)|size (?:smaller|larger)|(?:sizes?|sizing|dimensions?) ?: ?-? ?\w|in sizes? \w",
    r"(?:actual|final|product) size|size of the (?:product|item)|sizes? \d|sizes are in|\d seater",
    r"(?:yard|foot|met(?:er|re)|inch) (?:wide|long|high|tall)",
)
_TOPICS: dict[Topic, re.Pattern[str]] = {
    "safety": re.compile(rf"\b{_SAFETY}(?!\w)"),
    "care": re.compile(rf"\b{_CARE}"),
    "model": re.compile(rf"\b{_WORN}"),
    "size": re.compile(rf"\b{_SIZING}"),
}
# Care runs on, through any commas, for as long as its words do.
_CARE_WORD = _any(
    r"(?:luke)?warm|cold|cool|hot|mild|medium|low|high|gentle|normal|damp|soft|dry|dark|light|like|similar|"
    r"long|direct",
    r"water|detergents?|soap|shade|sun(?:light)?|heat|cloth|colou?rs|prints?|reverse|inside|out|time|brush",
    r"machine|hand|wash\w*|tumble|line|flat|iron\w*|bleach\w*|wring|soak|scrub|rub|clean\w*|wipe|submerge",
    r"separately|only|softener|cycle|\d\d ?°? ?[cf]",
)
_CARE_LINK = _any("in|with|on|or|and|for|a|the|use|using|do|not|don't|no|never|avoid")
_CARE_RUN = rf"(?:(?:[ ,/&]+{_CARE_LINK}\b){{0,4}}[ ,/&]+{_CARE_WORD}\b){{0,40}}"
# A piece that is cut from a longer statement takes its "no" along.
_DENIED = rf"(?:(?:{_FORBIDDING}|no[nt]?|without)[ -](?:an? )?)?"
_FRAGMENTS: dict[Topic, re.Pattern[str]] = {
    "safety": re.compile(rf"\b{_DENIED}{_SAFETY}(?!\w):?(?:\s+[^\s,]+){{0,12}}"),
    "care": re.compile(
        _any(
            rf"\b{_DENIED}(?:(?:gentle|cold|normal) )?{_WASHING}{_CARE_RUN}(?::? (?:yes|no)\b)?",
            rf"\b{_FORBIDDING} {_MISTREATING}\w*{_CARE_RUN}",
        )
    ),
    "size": re.compile(
        _any(
            rf"\b{_DIMENSION}[ :-]{{1,4}}{_MEASURE.pattern}",
            rf"\b(?:[a-z]+ )?[a-z]+ ?[:-] ?{_MEASURE.pattern}",
            r"\bage group:? \d[\d -]{0,7}(?:month|year)s?",
        )
    ),
}
_ROWS: dict[Topic, re.Pattern[str]] = {
    "safety": re.compile(r"\b(?:safety|warnings?|cautions?|precautions?)\b"),
    "care": re.compile(r"(?:fabric|wash|product) care|^care\b|care instruction|washable|\bsafe$"),
    "size": re.compile(rf"\b{_DIMENSION}$"),
}
_ITEM = re.compile(r",\s+(?:and |has |with )?|\s+and (?=an? )")
_LATE_LABEL = re.compile(r"(?:key features|specifications) of .*?(?=(?:(?:wash|fabric) )?(?:care|size) ?:)")
# Where a marketplace has run a price, or its next block, into the text.
_SEAM = re.compile(r"Price: ?(?:Rs\.|[$€£₹]) ?[\d,.]+|(?<=[a-z.]),(?=Specifications)|\*\*")
_ZERO = re.compile(rf"(?<![\d.,])0 ?{_UNIT}$")
_SALES_TALK = re.compile(r"\b(?:buy|price|rs\.|shipping|delivery)|[$€£₹]")


@dataclass(frozen=True)
class Notice:
    kind: Topic
    """`model` is what the model in the photo wears: a help in choosing a size, which a text may leave out."""
    text: str


def find_notices(title: str, description: str, pairs: Sequence[tuple[str, str]]) -> list[Notice]:
    """Word for word, each once. A size that the title gives stays on the page, and is not among them."""
    titled = {match[0] for match in _MEASURE.finditer(folded(title))}
    found: dict[str, Notice] = {}
    for statement in dict.fromkeys(statements(_SEAM.sub("\n", description))):
        lower = folded(statement)
        if _needs_cutting(statement):
            notices = list(_fragments(statement, pairs))
        else:
            topic = next((topic for topic, pattern in _TOPICS.items() if pattern.search(lower)), None)
            statement = statement.lstrip("-*– ")
            if topic and topic != "safety" and (label := _LATE_LABEL.match(folded(statement))):
                statement = statement[label.end() :]
            notices = [Notice(topic, statement)] if topic else list(_measurements(statement, title))
        for notice in notices:
            measures = set(_MEASURE.findall(folded(notice.text)))
            if notice.kind != "size" or not measures or not measures <= titled:
                found.setdefault("".join(filter(str.isalnum, folded(notice.text))), notice)
    # "300 ml" adds nothing to "Capacity 300 ml", but "wash" would to "do not wash".
    return [
        notice
        for key, notice in found.items()
        if not _ZERO.search(folded(notice.text))
        and not any(_is_within(notice, other) for other_key, other in found.items() if key != other_key)
    ]


def _is_within(notice: Notice, other: Notice) -> bool:
    before, found, after = folded(other.text).partition(folded(notice.text).rstrip("."))
    return bool(found) and not before[-1:].isalnum() and not after[:1].isalnum() and not is_negated(before)


def _needs_cutting(statement: str) -> bool:
    """A warning in prose, or one that opens its statement, is never cut."""
    lower = folded(statement)
    warning = _TOPICS["safety"].search(lower)
    if lower.count(" ") > 2 * MOST_WORDS or (_FRAGMENTS["size"].match(lower) and lower.count(" ") > 14):
        return not (warning and warning.start() == 0)
    if is_run_on(statement):
        return not warning or warning.start() > 0
    return not warning and (lower.count(" ") >= MOST_WORDS or _SALES_TALK.search(lower) is not None)


def _measurements(statement: str, title: str) -> Iterator[Notice]:
    """From a list of details, only the items that measure something."""
    if title and statement.startswith(title):
        statement = statement.removeprefix(title).strip("() ")
    items = _ITEM.split(statement)
    measuring = [item for item in items if _MEASURE.search(folded(item))]
    if measuring and (2 * len(measuring) > len(items) or ":" in statement or is_negated(statement)):
        measuring = [statement]
    return (Notice("size", item) for item in measuring)


def _fragments(statement: str, pairs: Sequence[tuple[str, str]]) -> Iterator[Notice]:
    """From a run-on: the rows that attributes mark out, and then what patterns can."""
    lower = folded(statement)
    spans: list[tuple[int, int, Topic]] = []
    for name, value in sorted(pairs, key=lambda pair: -len(pair[0])):
        topic = next((topic for topic, pattern in _ROWS.items() if pattern.search(name)), None)
        row = f"{name} {folded(value)}"
        if name and _MEASURE.fullmatch(
            folded(value)
        ):  # without its label it would pass for the product's own
            topic = topic or "size"
        if (
            topic
            and (topic != "size" or name == "size" or _MEASURE.search(row))
            and (at := lower.find(row)) >= 0
        ):
            spans.append((at, at + len(row), topic))
    spans += [
        (*match.span(), topic) for topic, pattern in _FRAGMENTS.items() for match in pattern.finditer(lower)
    ]
    spans += [(*match.span(), "size") for match in _MEASURE.finditer(lower)]
    reached = 0
    for start, end, topic in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= reached:
            reached = end
            yield Notice(topic, statement[start:end])
