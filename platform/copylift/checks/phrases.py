"""Which term of a statement describes which, and what the statement denies.

Copy and the product's data are read by the same rules, so that their readings can be compared.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from copylift.checks.lexicon import CONTENT, Sense
from copylift.checks.terms import Setting, Term, read_terms

VALUES = frozenset({"colour", "material", "size", "shape", "feature", "number"})
NOUNS = frozenset({"thing", "name"})
LONGEST_PHRASE = 12

_HEADS = frozenset({"part", "measure"})
_ALSO_VERBS = frozenset(
    form
    for verb in """
    band blend border bow bridge cap case check coat cover crown cushion dress fit flare fly frame gather
    handle hook label lace loop mirror pack print ring set shade slip snap stick suit support switch
    tie tip top trim water watch wind stand
    """.split()
    for form in (verb, f"{verb}s", f"{verb}es")
)
_ADVERBS = frozenset({"also", "even", "very", "too", "both", "own", "quite", "always"})
_SLEEVES = {"full": "long", "half": "short"}
_BEFORE_VERBS = frozenset({"it", "they", "that", "which", "to", "will", "can", "simply", "just", "then"})
_AFTER_VERBS = frozenset({"it", "them", "up", "off", "into", "things", "everything"})
_PAIRING = re.compile(
    r"(?:pair|team|layer|tuck)(?:s|ed)?|wear|worn|styled?|match(?:es)?|go(?:es)?|combine|club|throw|works|"
    r"looks?|"
    r"accessori[sz]e"
)


@dataclass(slots=True)
class _Phrase:
    joiners: list[Term]
    """What stands between it and the phrase before."""
    terms: list[Term] = field(default_factory=list)

    def follows(self, *roles: str) -> bool:
        return any(joiner.role in roles for joiner in self.joiners)

    def follows_only(self, *roles: str) -> bool:
        return bool(self.joiners) and all(joiner.role in roles for joiner in self.joiners)


def read(statement: str) -> list[Term]:
    terms = read_terms(statement)
    _settle_roles(terms, statement)
    _mark_scopes(terms)
    _bind(list(_joined(_phrases(terms))))
    return terms


def _settle_roles(terms: list[Term], statement: str) -> None:
    """Where a neighbour decides what a word is."""
    for at, term in enumerate(terms):
        if term.role == "lacking":
            term.become(Sense(term.sense.implies[0], "feature"))
            term.denied = True
        if term.word in _ALSO_VERBS and _is_verb(terms, at):
            term.become(Sense(term.word, "free"))
        elif term.key in ("inner", "outer") and (at + 1 == len(terms) or terms[at + 1].role == "whole"):
            term.become(Sense(term.key, "part"))
        if at == 0:
            continue
        before = terms[at - 1]
        if term.key == "sleeve" and before.key in _SLEEVES:
            before.become(Sense(_SLEEVES[before.key], "shape"))
        hyphened = statement[before.end : term.start] == "-"
        if term.role == "part" and term.word.endswith("ed") and not hyphened and term.key != "sleeve":
            term.role = "feature"  # "a black hooded jacket" has no black hood
        elif term.word == "free" and (hyphened or before.role in CONTENT):
            before.denied, before.role = True, "feature" if before.role != "claim" else "claim"
            term.role = "other"
        elif term.role == "suffix" and (hyphened or before.role in CONTENT):
            before.role = "feature" if before.role != "claim" else "claim"
            before.heads = (term,)
        elif before.role == "non" or before.word == "anti":
            term.role = "feature"
            term.denied, before.role = True, "praise"


def _is_verb(terms: list[Term], at: int) -> bool:
    """ "It suits you", "flip it", "and covers the"."""
    before = terms[at - 1] if at else None
    after = terms[at + 1] if at + 1 < len(terms) else None
    if before and (before.word in _BEFORE_VERBS or (before.role == "shopper" and before.word != "your")):
        return True
    if (
        after
        and after.role in ("pointer", "shopper")
        and terms[at].word.endswith("s")
        and after.word != "that"
    ):
        return True
    if before and (before.role in (*VALUES, "article", "pointer", "praise", "with", "in", "of")):
        return False
    if after and (after.role in ("article", "pointer", "shopper") or after.word in _AFTER_VERBS):
        return True
    if after and after.role == "number":
        return terms[at].word == "stands"
    is_verb_here = before is not None and (
        before.role in NOUNS or (before.word == "and" and after and after.word == "with")
    )
    return bool(is_verb_here) and terms[at].word.endswith("s")


def _mark_scopes(terms: list[Term]) -> None:
    """Denials, purposes ("for long walks") and advice on other things ("wear it with jeans")."""
    setting: Setting = ""
    denial, denied, pairing, clause = "", 0, False, 0
    is_far = False
    for at, term in enumerate(terms):
        role = term.role
        is_far |= role == "free" and term.word not in ("come", "comes", "included", "supplied")
        if role in CONTENT:
            if denial and role != "name":
                term.denied, term.far_from_denial, denied = True, is_far, denied + 1
            term.setting = setting
        elif role in ("no", "not"):
            if _ends_denial(terms, at):
                for earlier in terms[clause:at]:
                    earlier.denied = True
            elif term.word != "no" or terms[at + 1].role != "number":  # "No 5"
                denial, denied, is_far = role, 0, False
        elif denial and _lifts(denial, denied, terms, at):
            denial = ""
        if role in ("comma", "pause"):
            clause, pairing = at + 1, False
        if role == "free" and _advises(terms, at):
            pairing = True
        elif role == "over" or (pairing and term.word in ("with", "into")):
            setting = "advice"
        elif role == "for" and setting != "advice":
            setting = "purpose"
        elif role in ("with", "fits", "is", "pointer", "colon") or term.word in ("it", "they"):
            setting, pairing = "", pairing and role in ("pointer", "other")


def _advises(terms: list[Term], at: int) -> bool:
    """ "Wear it with" does, and "casual wear with" does not."""
    word, before = terms[at].word, terms[at - 1].role if at else "pause"
    is_noun = before in (*CONTENT, "article", "pointer", "praise", "free") and not word.endswith(("s", "ed"))
    return not is_noun and _PAIRING.fullmatch(word) is not None


def _ends_denial(terms: list[Term], at: int) -> bool:
    """ "Lining: no", "batteries not included"."""
    rest = [term.word for term in terms[at + 1 : at + 3]]
    return not rest or (rest[0] in ("included", "supplied", "provided") and rest[1:] != [":"])


def _lifts(denial: str, denied: int, terms: list[Term], at: int) -> bool:
    term = terms[at]
    if term.word in ("or", "nor") or term.role in ("praise", "article"):
        return False
    if term.role == "comma":  # a list goes on: "not for the oven, grill or freezer"
        item = terms[at + 1 : at + 4]
        ends = next((one.word for one in item if one.role not in CONTENT), "" if len(item) < 2 else ".")
        return ends not in (("or", "nor") if denial == "no" else ("or", "nor", ",", ""))
    if denial == "no":
        return bool(denied) or term.role != "of"
    return term.role in ("pointer", "pause") or term.word in ("but", "so", "yet", "and", "while")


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
                elif term.role == "part" and (label or phrase.follows_only("with", "article")):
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
