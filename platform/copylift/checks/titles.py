"""The rules for a short title: it fits, keeps the brand and the kind of thing, and says nothing new."""

from collections.abc import Iterator

from wcwidth import wcswidth

from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.form import find_stray_characters
from copylift.checks.policy import Policy
from copylift.checks.title_words import Title, spelling
from copylift.checks.truth import UNSUPPORTED, find_untruths
from copylift.checks.words import own_statements

_EXACT = frozenset({"number", "code", "colour", "material"})
_JOINERS = frozenset({"and", "with", "for", "of", "in", "article"})


def check_short_title(text: str, facts: Facts, policy: Policy) -> list[Finding]:
    """Every rule but the one between products, which needs the catalog."""
    data = [*own_statements(facts.words), *(value for _, value in facts.pairs)]
    title = Title(facts.title, facts.pairs)
    found = list(find_stray_characters(text, facts.evidence.masked(text), facts))
    found += find_breaches(text, title, policy.title_width, "\n".join(data))
    # Words from the rest of the data can still mislead, as by giving the whole the colour of a part.
    return found or [
        finding
        for finding in find_untruths(text, facts, policy)
        if finding.kind in ("price", "delivery")
        or not set(spelling(text[finding.start : finding.end]).split()) <= set(title.spelling.split())
    ]


def find_breaches(text: str, title: Title, width: int, data: str = "") -> Iterator[Finding]:
    """By the words alone, which is quick. `data` is what is known of the product beside its title."""
    short = Title(text)
    if short.spelling.isspace():
        yield Finding("length", "has no words")
        return
    if width_of(text) > width:
        yield Finding("length", f"is {width_of(text)} wide, and the shop's limit is {width}")
    if title.brand and not short.says(brand := title.said(title.brand)):
        yield Finding("dropped", f"drops the brand '{brand}'")
    if title.kinds and not any(short.says(title.said([kind])) for kind in title.kinds):
        yield Finding("dropped", f"drops what the thing is: '{title.said(title.kinds[:1])}'")
    sources = [title, *map(Title, data.splitlines())]
    for at, word in enumerate(short.words):
        if word.role not in _JOINERS and not any(_supports(source, short, at) for source in sources):
            reason = f"says '{short.said([word])}', {UNSUPPORTED}"
            yield Finding("number" if word.role in ("number", "code") else "feature", reason, *word[:2])


def _supports(source: Title, short: Title, at: int) -> bool:
    """Half a model number or size is another one, and a part's colour or material is not the whole's."""
    word, words = short.words[at], short.words
    if word.key not in source.spelling:
        return False
    if word.role not in _EXACT:
        return True
    last = at + short.describes_a_part(at)
    spans = (
        (start, end)
        for start in range(at, max(-1, at - 3), -1)
        for end in range(last, min(last + 3, len(words)))
    )
    return any(
        "".join(own.key[:-1] for own in words[start : end + 1]) + " " in source.runs for start, end in spans
    )


def width_of(text: str) -> int:
    """In the columns of a Latin letter. A Chinese character takes two."""
    return len(text) if text.isascii() else max(wcswidth(text), 0) or len(text)
