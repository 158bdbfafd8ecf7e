"""Which term of a statement describes which, and what the statement denies.

Copy and the product's data are read by the same rules, so that their readings can be compared.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from copylift.checks.lexicon import CONTENT, NOUNS, VALUES
from copylift.checks.scopes import mark_scopes, settle_roles
from copylift.checks.terms import Term, read_terms

LONGEST_PHRASE = 12
LONGEST_COMMON = 160

_HEADS = frozenset({"part", "measure"})
_ADVERBS = frozenset({"also", "even", "very", "too", "both", "own", "quite", "always"})


@dataclass(slots=True)
class _Phrase:
    joiners: list[Term]
    """What stands between it and the phrase before."""
    terms: list[Term] = field(default_factory=list)
    roles: set[str] = field(default_factory=set)
    """Of the joiners."""

    def follows(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    def follows_only(self, *roles: str) -> bool:
        return bool(self.roles) and self.roles.issubset(roles)


def read(statement: str) -> list[Term]:
    """The result may be shared, so leave it as it is."""
    return _read_common(statement) if len(statement) <= LONGEST_COMMON else _read(statement)


def _read(statement: str) -> list[Term]:
    terms = read_terms(statement)
    settle_roles(terms, statement)
    mark_scopes(terms)
    _bind(list(_joined(_phrases(terms))))
    return terms


_read_common = lru_cache(maxsize=8192)(_read)  # attributes, and a writer's openings, come again and again
forget_statements = _read_common.cache_clear


def _phrases(terms: list[Term]) -> Iterator[_Phrase]:
    phrase = _Phrase([])
    for term in terms:
        if term.role in CONTENT:
            if len(phrase.terms) == LONGEST_PHRASE:
                yield phrase
                phrase = _Phrase([])
            phrase.terms.append(term)
        elif term.role != "praise":
            if phrase.terms:
                yield phrase
                phrase = _Phrase([])
            phrase.joiners.append(term)
            phrase.roles.add(term.role)
    if phrase.terms:
        yield phrase


def _joined(phrases: Iterator[_Phrase]) -> Iterator[_Phrase]:
    """ "Black and white stripes" is one phrase."""
    held = None
    for phrase in phrases:
        if held and _shares_head(held, phrase):
            if phrase.follows("comma") or held.terms[-1].role not in ("colour", "number"):
                for term in held.terms:
                    term.loose = True
            if phrase.terms[0].heads:  # "dishwasher and oven safe"
                held.terms[-1].heads = phrase.terms[0].heads
            held.terms += phrase.terms
            continue
        if held:
            yield held
        held = phrase
    if held:
        yield held


def _shares_head(left: _Phrase, right: _Phrase) -> bool:
    if not right.follows_only("and", "comma") or len(left.terms) >= LONGEST_PHRASE:
        return False
    last, first = left.terms[-1], right.terms[0]
    if last.role == "number":
        return first.role == "number" and not right.follows("comma")
    is_alike = last.role == first.role or (
        last.role == "feature" and first.word.endswith("ed") and len(right.terms) > 1
    )
    return is_alike and all(term.role in VALUES for term in left.terms)


def _bind(phrases: list[_Phrase]) -> None:
    label: tuple[Term, ...] = ()
    earlier: list[Term] = []
    group, listing = 0, False
    for before, phrase in zip([None, *phrases], phrases, strict=False):
        if before and phrase.follows("colon"):
            is_label = (
                not listing and not phrase.follows("pointer") and ":" in (j.word for j in phrase.joiners[:2])
            )
            label = _topics(before.terms) if is_label else ()
        listing |= phrase.follows("comma")
        subject, loose = _subject(before, phrase, earlier) if before else ((), False)
        if label:
            subject, loose = label if loose else (*subject, *label), False
        last = phrase.terms[-1]
        asserted = _asserts(phrase, before)
        for piece in _pieces(phrase.terms):
            group += 1
            heads = [term for term in piece if term.role in _HEADS]
            describes_subject = all(term.role not in ("part", *NOUNS) for term in piece)
            for term in piece:
                term.group, term.last, term.asserted = group, last, asserted
                if term.role == "number":
                    term.described = tuple(other for other in piece if other.start > term.start)
                if term.heads:
                    continue
                own = tuple(head for head in heads if head.start > term.start)
                if own:
                    term.heads = own + label
                    term.loose |= last is not piece[-1]
                elif term not in heads and (describes_subject or label):
                    term.heads = subject
                    term.loose |= loose
                elif term.role == "part" and (label or phrase.follows_only("with", "in", "article")):
                    # "Closure: zip" is a zip closure, and "a waist with a drawstring" a drawstring waist.
                    term.heads = label or tuple(one for one in earlier[-1:] if one.role == "part")
                    term.loose = True
            # "Lining 100% viscose"; but in "round neck casual wear" the rest is about the product.
            subject = (*heads, *label)
            loose = not label and any(term.role in ("unknown", "feature") for term in phrase.terms)
            earlier = piece


def _asserts(phrase: _Phrase, before: _Phrase | None) -> bool:
    telling = [
        joiner
        for joiner in phrase.joiners
        if joiner.role not in ("article", "pointer", "no", "not", "pause") and joiner.word not in _ADVERBS
    ]
    if not telling:
        return before is None or before.terms[0].asserted or phrase.follows("pause")
    if telling[-1].role in ("and", "comma"):
        is_list = all(joiner.role in ("and", "comma") for joiner in telling)
        return before is None or phrase.follows("with") or (is_list and before.terms[0].asserted)
    if telling[-1].role == "in":
        return telling[-1].word == "in"
    if telling[-1].word == "of":  # "a sole of cork", but not "a morning of chores"
        return len(telling) == 1
    return telling[-1].role in ("with", "is", "of", "fits", "colon") or telling[-1].word in ("it", "they")


def _subject(before: _Phrase, phrase: _Phrase, earlier: list[Term]) -> tuple[tuple[Term, ...], bool]:
    """What "is rubber" or "of 3 cm" speaks of, and whether it could be the product instead."""
    if (
        earlier[-1].sense.role == "part"
        and earlier[-1].word.endswith("ed")
        and phrase.follows_only("with", "in")
    ):
        return (earlier[-1],), False  # "lined with silk"
    if phrase.follows_only("of", "article"):
        return _topics(earlier), False
    if phrase.follows_only("is", "of", "article", "other", "pointer") and phrase.follows("is"):
        opening = phrase.joiners[0]
        if opening.word in ("that", "which") or opening.role == "is":
            return _topics(earlier), opening.role == "is" and before.follows("with", "in")
    if phrase.follows_only("in", "article", "pause"):
        return _topics(earlier), True
    if phrase.follows_only("and", "comma") and earlier[-1].role == phrase.terms[0].role in VALUES:
        return tuple(head for head in earlier[-1].heads if head.start < earlier[-1].start), True
    return (), False


def _topics(piece: list[Term]) -> tuple[Term, ...]:
    return tuple(term for term in piece[-3:] if term.role in (*_HEADS, "unknown", "claim"))


def _pieces(terms: list[Term]) -> Iterator[list[Term]]:
    """ "Round neck short sleeve top" has three pieces; "height 11 cm width 14 cm" has four."""
    piece = [terms[0]]
    labelled = counted = headed = False
    for before, term in pairwise(terms):
        counted |= before.role == "number"
        headed = (before.role in _HEADS and before.key != "set") or (headed and before.role == "whole")
        ends_part = headed and term.role not in (*_HEADS, "whole")
        next_number = counted and term.role == "number" and before.role != "number"
        if ends_part or next_number or (labelled and counted and term.role == "measure"):
            yield piece
            labelled, counted, piece = before.role == "measure" and not counted, False, []
        piece.append(term)
    yield piece
