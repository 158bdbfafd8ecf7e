"""Splitting copy into statements and plain words."""

import re
from collections.abc import Iterator
from functools import lru_cache

from copylift.checks.lexicon import CONTENT, look_up

NEGATIONS = frozenset({"no", "not", "non", "never", "without", "free", "false", "avoid", "except", "cannot"})

_WORD = re.compile(r"\d+(?:[.,/]\d+)+|[\u3040-\u30ff\u3400-\u9fff]|[^\W_]+(?:'[^\W\d_]+)?|[%°$€£₹¥]")
_BREAK = re.compile(
    r"[\n;•|。\uff01\uff1f]+|(?<=[.!?])(?<!\b[Rr]s\.)(?<!\b[Nn]o\.)(?<!pprox\.)\s+(?![a-z])"
    # Shops' exports often lose the breaks between list items: "Mesh upperCushioned footbed".
    r"|(?=[A-Z](?:[a-z]{2}|[A-Z]{3}| [a-z]))(?!\w{1,20}[™®])"
    r"(?:(?<=[a-z]{2})|(?<=\d m)|(?<=\bNo)|(?<=[a-z) ][.!])|(?<=[a-z]\))|(?<=\d\d)(?=.[a-z]))"
    r"|(?<=[a-z]{4})(?=\d{1,2} [a-z]{3})|(?<=[A-Z]{2})(?=[A-Z][a-z]{3,12}(?::| [a-z]))"
)
_SECOND_WORDS = frozenset({"For", "Instructions", "Content", "Contents", "Count", "Care"})
_HEADING = re.compile(r" ([a-z]+) ([A-Z][a-z]+ [A-Z][a-z]+)$")
_LABEL = re.compile(r"(?<=\S )([A-Z][a-z]+ )?([A-Z][a-z]+(?: [a-z]+){0,2}) ?:")
_ELSEWHERE = re.compile(
    r"\b(?:unlike|than|optional\w*|separately|requires?|required|available|shown|pictured|other|"
    r"excluded?s?)\b",
    re.IGNORECASE,
)


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'").replace("n't", " not"))


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A singular and its plural give the same stem."""
    return word.removesuffix("'s").removesuffix("s").removesuffix("e") if len(word) > 3 else word


def fact_words(text: str) -> list[str]:
    """The stems of all but the words of grammar and opinion."""
    return [stem(word) for word in words(text) if look_up(word)[1].role in CONTENT]


def located_statements(text: str) -> Iterator[tuple[int, str]]:
    """Each sentence or list item, with where it starts."""
    start = 0
    for end, resume in [*(match.span() for match in _BREAK.finditer(text)), (len(text), 0)]:
        for cut in sorted((*_labels(text, start, end), *_stray_heading(text, start, end), end)):
            part = text[start:cut]
            if statement := part.strip():
                yield start + len(part) - len(part.lstrip()), statement
            start = cut
        start = resume


def _labels(text: str, start: int, end: int) -> Iterator[int]:
    """Where further rows begin in "Colour: Brown Shape: Square Dial Colour: Black"."""
    if (colon := text.find(":", start, end)) < 0:
        return
    for match in _LABEL.finditer(text, colon + 3, end):
        # "Dial Colour" and "Suitable For" are one label each, unless that would leave the row before empty.
        has_two_words = (
            match[1] is not None
            and match.start() > colon + 3
            and (match[2] in _SECOND_WORDS or look_up(match[1].strip().lower())[1].role == "part")
        )
        if text[colon + 1 : match.start(2)].strip():
            yield match.start(1 if has_two_words else 2)
        colon = match.end() - 1


def _stray_heading(text: str, start: int, end: int) -> Iterator[int]:
    """ "...has a zari border Blouse Piece" ends in the heading of what follows."""
    match = _HEADING.search(text, max(start, end - 60), end)
    if match and look_up(match[1])[1].role == "part":
        yield match.start(2)


def statements(text: str) -> list[str]:
    return [statement for _, statement in located_statements(text)]


def own_statements(description: str) -> list[str]:
    """Without those that may be about other things ("also available in silk"), or under such a heading."""
    kept, disowned = [], False
    for statement in statements(description):
        heading, colon, _ = statement.partition(":")
        if colon:
            disowned = is_negated(heading) or bool(_ELSEWHERE.search(heading))
        if not disowned and not _ELSEWHERE.search(statement):
            kept.append(statement)
    return kept


def is_negated(text: str) -> bool:
    return not NEGATIONS.isdisjoint(words(text))


def is_run_on(statement: str) -> bool:
    """A table of specifications that has lost its lines: "Material Brass Height 11 cm Color Brown ..."."""
    said = statement.split()
    return len(said) > 14 and 2 * sum(not word[0].islower() for word in said) > len(said)
