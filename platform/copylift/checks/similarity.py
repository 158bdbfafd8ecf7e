"""How alike two texts of one product are."""

from collections.abc import Sequence
from itertools import pairwise

from copylift.checks.facts import Facts
from copylift.checks.kept import without_kept
from copylift.checks.terms import folded
from copylift.checks.words import words

NEAR_COPY = 0.8
CLEARLY_DIFFERENT = 0.5

Pairs = frozenset[tuple[str, str]]


def word_pairs(text: str, facts: Facts) -> Pairs:
    """Every text shares the title and the kept statements, so those count as one word and as none."""
    own = folded(without_kept(text, facts))
    return frozenset(pairwise(words(own.replace(folded(facts.title), " title ") if facts.title else own)))


def overlap(first: Pairs, second: Pairs) -> float:
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else 1.0


def similarity(first: str, second: str, facts: Facts) -> float:
    """Dice's coefficient of their pairs of neighbouring words: 0 for none shared, 1 for all."""
    return overlap(word_pairs(first, facts), word_pairs(second, facts))


def count_different(texts: Sequence[str], facts: Facts) -> int:
    """How many of the texts, taken in order, are clearly different from each one counted before."""
    counted: list[Pairs] = []
    for pairs in (word_pairs(text, facts) for text in texts):
        if all(overlap(pairs, earlier) <= CLEARLY_DIFFERENT for earlier in counted):
            counted.append(pairs)
    return len(counted)
