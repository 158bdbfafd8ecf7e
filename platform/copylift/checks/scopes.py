"""What the words around a term make of it: a verb, a denial, a purpose, or advice on other things."""

import re

from copylift.checks.lexicon import CONTENT, NOUNS, VALUES, Sense
from copylift.checks.terms import Setting, Term

_VERBS = """
    band blend border bow bridge cap case check coat cover crown cushion dress fit flare fly frame gather
    handle hook label lace loop mirror pack print ring set shade slip snap stand stick suit support switch
    tie tip top trim water watch wind
"""
_ALSO_VERBS = frozenset(verb + ending for verb in _VERBS.split() for ending in ("", "s", "es"))
_SLEEVES = {"full": "long", "half": "short"}
_BEFORE_VERBS = frozenset({"it", "they", "that", "which", "to", "will", "can", "simply", "just", "then"})
_AFTER_VERBS = frozenset({"it", "them", "up", "off", "into", "things", "everything"})
_PAIRING = re.compile(
    r"(?:pair|team|layer|tuck)(?:s|ed)?|wear|worn|styled?|match(?:es)?|go(?:es)?|combine|club|throw|works|"
    r"looks?|accessori[sz]e"
)


def settle_roles(terms: list[Term], statement: str) -> None:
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


def mark_scopes(terms: list[Term]) -> None:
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
