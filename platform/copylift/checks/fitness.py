"""Whether a text is fit to show."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.policy import Policy
from copylift.checks.words import fact_words, words

FEWEST_WORDS = 4
MOST_CHARACTERS = 5000

_DAMAGE = re.compile(r"<unk>|<extra_id_\d+>|[\ufffd\u2047]")
_MARKUP = re.compile(r"</?[A-Za-z][^>]*>|&#?\w+;|https?://|[|{}]")
_DANGLING = re.compile(r"\b(?:a|an|the|and|or|with|of|has|plus|include)\s*[.,!?]|[,:;]\s*[.,!?]|^\W")


def find_problem(text: str, facts: Facts) -> str | None:
    """The reason to hold a text back, in words for a person; None if it is fit to show."""
    if problem := _find_bad_form(text, facts) or facts.find_unsupported(text):
        return problem
    return "says no more than the title" if set(fact_words(text)) <= set(fact_words(facts.title)) else None


def _find_bad_form(text: str, facts: Facts) -> str | None:
    if len(text) > MOST_CHARACTERS:
        return f"is longer than {MOST_CHARACTERS:,} characters"
    if _DAMAGE.search(text):
        return "has a character that the writer cannot write"
    if _MARKUP.search(text):
        return "has markup or a link"
    if len(words(text)) < FEWEST_WORDS:
        return f"is shorter than {FEWEST_WORDS} words"
    if not text.rstrip("\"'’”) ").endswith((".", "!", "?")):
        return "is cut off"
    if _DANGLING.search(text.replace(facts.title, "title").lstrip("\"'‘“(")):
        return "has a broken sentence"
    return _find_repetition(text, facts.title)


def _find_repetition(text: str, title: str) -> str | None:
    untitled = text.replace(title, "0", 1)  # a title may repeat itself, or a detail
    said = words(untitled)
    for first, second in pairwise(said):
        if first == second and first.isalpha():
            return f"repeats '{first}'"
    for phrases in (zip(said, said[1:], said[2:], strict=False), pairwise(fact_words(untitled))):
        for phrase, times in Counter(phrases).items():
            if times > 1:
                return f"repeats '{' '.join(phrase)}'"
    return None


def check_substance(text: str, facts: Facts, policy: Policy, *, keep: bool = True) -> list[Finding]:
    return [Finding("feature", problem)] if (problem := facts.find_unsupported(text)) else []


def check_texts(
    texts: Sequence[str], facts: Facts, policy: Policy, rivals: Sequence[str] = (), *, keep: bool = True
) -> list[list[Finding]]:
    return [[Finding("feature", problem)] if (problem := find_problem(text, facts)) else [] for text in texts]
