"""Facts from the statements of a shop's own description."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from copylift.checks.words import is_negated, stem, words
from copylift.writing.brief import Fact
from copylift.writing.labelled import labelled_facts
from copylift.writing.phrases import (
    CLAUSE,
    COLOUR,
    PREPOSITION,
    QUALITY,
    head,
    is_part,
    is_plural,
    is_same_noun,
    joined,
    lowered,
    uncapitalised,
    with_article,
)

MOST_PART_WORDS = 8
MOST_NOTE_WORDS = 16
MOST_STORY_WORDS = 32

_BOILERPLATE = re.compile(
    r"\b(?:buy|shop|store|purchase|order|price[sd]?|rs|discounts?|sale|shipping|delivery|returns?|exchange|"
    r"guarantee|warranty|genuine|online|provided|disclaimer|model|wearing|wears|www|com|https?|click|contact|"
    r"please|customers?|we|our|us|images?|photo\w*|specifications?|key features|in the box|"
    r"reviews?|sizing|nbsp)\b|"
    r"[$€£₹<>{}|*]|nbsp|\d['’]\s?\d",
    re.IGNORECASE,
)
_ADVICE = re.compile(
    r"^(?:pair|team|style|wear|match|layer|combine|club|complete)\s(?!of)|\b(?:pair|team|club|styl|wear|match)"
    r"\w* (?:\w+ ){0,2}with\b|\bworn with\b",
    re.IGNORECASE,
)
_HEADING = re.compile(
    r"feature|detail|descri|technolog|specif|highlight|what it|about|benefit", re.IGNORECASE
)
_HAS = re.compile(r"(?:,\s*|\s)(?:and\s+)?(?:has|have|features|featuring)\s+", re.IGNORECASE)
_FITS = re.compile(r"\s(?:for|fits|compatible)\s", re.IGNORECASE)
_SHARE = re.compile(r"(?:([A-Za-z]+):? )?(\d+(?:\.\d)?)% ?([A-Za-z]+(?:[ -][A-Za-z]+){0,2})")
_LOST_BREAK = re.compile(r"\n|(?<=[a-z]{3}) (?=(?:Two|Three|Four|Five) [a-z])")
_AFTER_A_NOUN = re.compile(r"\b([a-z]+) (?=[A-Z][a-z]+ed [a-z])")
_NO_PIECE = re.compile(r"^(?:An?|One|Two|Three|\d+) | (?:on|at|in|to) ")
_OF_THE_MAKER = re.compile(
    r"\b(?:designers?|label|brand|collections?|founder|company|her|his|pieces|designs)\b"
)
_LEANS_BACK = re.compile(
    r"(?:they|their|that|those|it|its|he|she|his|her|also|but|and|or|so|then|plus|however|yet|each|both|such|"
    r"here|there|now|as|not|no|just|because)\b|.*\b(?:no exception|the same|another|also|too|as well)\b",
    re.IGNORECASE,
)


def described_facts(statements: Sequence[str], title: str) -> Iterator[Fact]:
    lines = [" ".join(line.lstrip("-–•* ").split()) for statement in statements for line in _lines(statement)]
    labelled = []
    for number, line in enumerate(lines):
        if _BOILERPLATE.search(line) or _ADVICE.search(line) or _splits_a_name(line, title):
            continue
        label, colon, value = line.partition(":")
        if colon and not _HEADING.search(label):
            # In "Pattern: Printed Suitable For: tables" there is no telling where the next label begins.
            runs_on = ":" in "".join(lines[number + 1 : number + 2]) and re.search(r"\S [A-Z]\w+$", value)
            labelled += [] if runs_on else [(label.strip().lower(), value)]
        elif line := value.strip() if colon else line:
            bare = line.rstrip(".! ")
            yield from _stock_facts(bare) or _listed_facts(bare, title, number == 0) or _quoted(line, title)
    yield from labelled_facts(labelled)


def _splits_a_name(line: str, title: str) -> bool:
    """A name such as "HomeTown" looks like a lost line break, and neither half of its sentence is whole."""
    halves = re.findall(r"\b(\w*[a-z])([A-Z][a-z]\w*)", title)
    return any(line.endswith(f" {first}") or line.startswith(second) for first, second in halves)


def _lines(statement: str) -> list[str]:
    """Exports lose line breaks: "Synthetic upper Cushioned footbed"."""
    statement = _AFTER_A_NOUN.sub(lambda noun: f"{noun[1]}\n" if is_part(noun[1]) else noun[0], statement)
    return _LOST_BREAK.split(statement)


def own_name(statement: str, title: str) -> str | None:
    """What a description's opening calls the product: "blue printed top" in "Blue printed top, has…"."""
    subject = re.sub(
        r"^an? (?:pair of )?", "", _HAS.split(statement)[0].split(",")[0].strip(" ."), flags=re.IGNORECASE
    )
    name = " ".join(re.split(" (?:with|in|for) ", subject)[0].split())
    is_plain = re.fullmatch(r"[A-Za-z-]+(?: [A-Za-z-]+){1,8}", name) and not CLAUSE.search(subject)
    if is_plain and not PREPOSITION.search(name) and COLOUR.search(name) and is_same_noun(name, title):
        return lowered(name) if head(name)[-4:].islower() and not head(name).istitle() else None
    return None


def _stock_facts(line: str) -> list[Fact]:
    """Lines of a form that many shops use."""
    if colour := re.fullmatch(r"Colou?r ([A-Z][\w/]*(?: [A-Z][\w/]*){0,2})", line):
        return list(labelled_facts([("colour", colour[1])]))
    if re.fullmatch(r"(?:Made|Handmade|Designed) in (?:the )?[A-Z][\w.]*(?: [A-Z]\w+)?", line):
        place = re.sub(r" in (?=U\.?[SK]|EU)", " in the ", line) + "." * ("." in line)
        return [Fact("predicate", f"is {place[0].lower()}{place[1:]}")]
    if line.startswith("Comes with ") and _is_short(line, MOST_PART_WORDS + 2):
        return [Fact("predicate", f"c{line[1:]}")]
    return _composition(line)


def _composition(line: str) -> list[Fact]:
    """The first 100% is the whole only if all that follows is said to be a lining's or a trim's."""
    items, total = re.split(r", ?| ?/ ?| and ", line), 0.0
    for count, item in enumerate(items, 1):
        share = _SHARE.fullmatch(item)
        if not share or share[1] or (is_part(share[3]) and not item.lower().endswith("lace")):
            break
        if 99 <= (total := total + float(share[2])) <= 101:
            if count == len(items) or re.search(r"lining|trim", items[count], re.IGNORECASE):
                return [Fact("material", lowered(joined(", ".join(items[:count]))))]
            return [Fact("note", f"{line}.")]
    return []


def _listed_facts(line: str, title: str, is_first: bool) -> list[Fact]:
    """From "Blue jeans with a zip fly, has 5 pockets", or a bare "Leather upper, rubber sole"."""
    lead, *lists = _HAS.split(line)
    if CLAUSE.search(re.sub(r"^(?:This|These|It|They)\b", "", lead)) or any(map(CLAUSE.search, lists)):
        return []
    subject, *rest = re.split(r",\s+(?:and\s+)?|\swith\s", lead, maxsplit=1)
    if is_negated(subject):
        return []
    had = [_item_fact(item, sure=True) for item in _affirmed(", ".join(lists))]
    if _is_product(subject, title) or (
        is_first and re.search(", (?:and )?has ", line) and " with " not in title
    ):
        named = [_item_fact(item, sure=False) for item in _affirmed("".join(rest))]
        return [fact for fact in named + had if fact]
    if lists:
        return _of_a_piece(lead, [fact for fact in had if fact]) if ", has " in line and all(had) else []
    found = [_item_fact(uncapitalised(item), sure=False) for item in _items(line)]
    return [fact for fact in found if fact] if all(found) and not is_negated(line) else []


def _affirmed(listed: str) -> list[str]:
    """A denial reaches to the end of its list: "no steel cap, wool lining or spare laces"."""
    return list(takewhile(lambda item: not is_negated(item), _items(listed)))


def _is_product(subject: str, title: str) -> bool:
    """A case "for iPhone" does not have what "the iPhone has"."""
    if subject.lower() in ("it", "they", "each") or re.fullmatch(r"(?:This|These)(?: \S+){1,4}", subject):
        return True
    own = _FITS.split(title)[0]
    if subject.startswith("The "):
        return _stems(subject) - {"the"} <= _stems(own)
    return is_same_noun(re.sub(r"^(?:an? )?(?:pair|set|pack) of ", "", subject, flags=re.IGNORECASE), own)


def _stems(text: str) -> set[str]:
    return set(map(stem, words(text)))


def _of_a_piece(subject: str, facts: list[Fact]) -> list[Fact]:
    """ "Leather upper, has a textured detail" is of the upper, not of the shoe."""
    parts = [fact.words for fact in facts if fact.role == "part"]
    if not parts or not _is_short(subject, MOST_PART_WORDS) or _NO_PIECE.search(subject):
        return []
    verb = "have" if is_plural(head(subject)) else "has"
    return [Fact("note", f"The {lowered(subject)} {verb} {joined(', '.join(parts))}.")]


def _items(listed: str) -> list[str]:
    items: list[str] = []
    for item in filter(None, re.split(r",\s+(?:and\s+)?|\s+and\s+(?=an?\s|\d)", listed.strip(" ,"))):
        first, _, second = item.partition(" and ")
        if items and _continues(items[-1], item):
            items[-1] += f", {item}"
        elif (
            (re.search(r"\w\w\w \w", first) or is_plural(first))
            and " " in second
            and is_part(first)
            and is_part(second)
        ):
            is_one = PREPOSITION.search(first) or head(second).startswith(("closure", "fastening"))
            items += [item] if is_one else [first, second]  # "hook and eye closure"
        else:
            items.append(item)
    return items


def _continues(earlier: str, item: str) -> bool:
    """ "ideal for hiking, camping" and "a soft, warm lining" are each one phrase."""
    if PREPOSITION.search(earlier):
        return not is_part(item) and not QUALITY.fullmatch(item)
    return (
        len(earlier.split()) <= 2
        and not (is_part(earlier) or is_plural(head(earlier)) or QUALITY.fullmatch(earlier))
        and not re.match(r"an? |\d", item)
    )


def _item_fact(item: str, *, sure: bool) -> Fact | None:
    """`sure` where the shop itself says that the product has the item."""
    if QUALITY.fullmatch(item):
        return Fact("predicate", f"is {lowered(item)}")
    *before, noun = PREPOSITION.split(item)[0].split() or [""]
    is_thing = is_part(item) or (sure and (is_plural(noun) or re.fullmatch(r"an? .*(?<!ed)", item)))
    # A plural or an article inside it marks a clause: "panels emphasize the length".
    is_clause = any(is_plural(word) or word == "the" for word in before) or {"a", "an"} & set(before[1:])
    is_whole = item[:1].isalnum() and not PREPOSITION.match(f" {item}") and (sure or before)
    runs_on = any(is_part(word) for word in re.findall(r"\b([a-z]+) [A-Z][a-z]+ [A-Z]", item))
    if is_thing and is_whole and not runs_on and not is_clause and _is_short(item, MOST_PART_WORDS):
        return Fact("part", with_article(item))
    return None


def _is_short(phrase: str, most: int) -> bool:
    return len(phrase.split()) <= most and not re.search(r"[,:?!()\[\]]", phrase)


def _quoted(statement: str, title: str) -> list[Fact]:
    """A line that reads well by itself, to be used whole."""
    said, own = statement.split(), _stems(title)
    capitals = sum(word[0].isupper() and not own >= _stems(word) for word in said[1:])
    is_tidy = (
        3 <= len(said) <= MOST_STORY_WORDS
        and (said[0][0].isupper() or re.match(r"\d\S* [a-z]", statement))
        and capitals <= len(said) / 4
        and not re.search(r"[:?()\[\]]|, and has |[,.][A-Za-z]{2}|\.\.| [,.]|, has |[,&-]$", statement)
        and not _LEANS_BACK.match(statement)
        and statement.count('"') % 2 == 0
    )
    if not is_tidy:
        return []
    sentence = statement if statement.endswith((".", "!")) else f"{statement}."
    names_product = (
        re.search(r"\b(?:this|these)\b", statement, re.IGNORECASE)
        or f"the {PREPOSITION.split(title)[0]}".lower() in statement.lower()
        or (said[0] == "The" and _stems(said[1]) <= _stems(_FITS.split(title)[0]))
    )
    if names_product and len(said) >= 6 and sentence == statement:
        return [Fact("story", sentence)]
    is_about_it = any(is_part(word) or is_same_noun(word, title) for word in words(statement))
    is_of_another = _OF_THE_MAKER.search(statement) or (said[0] == "The" and _FITS.search(title))
    return (
        [Fact("note", sentence)] if is_about_it and not is_of_another and len(said) <= MOST_NOTE_WORDS else []
    )
