"""Whether a product's data supports the facts and claims of a text."""

import re
from collections.abc import Iterator

from copylift.checks.cues import (
    is_everyday,
    is_fitting,
    is_idle,
    is_name,
    is_prose,
    is_superlative,
    names_colour,
)
from copylift.checks.evidence import Evidence, quoted
from copylift.checks.facts import Facts
from copylift.checks.findings import FactKind, Finding, Kind
from copylift.checks.language import GRAMMAR
from copylift.checks.lexicon import CONTENT, look_up
from copylift.checks.pairings import find_misowned, find_mispairing, find_overstated
from copylift.checks.phrases import read
from copylift.checks.policy import Policy
from copylift.checks.terms import Term
from copylift.checks.words import located_statements

NO_POLICY = Policy()
UNSUPPORTED = "which is not in the product's data"

_COMMERCIAL = ("price", "delivery")
_CLAIMS = {
    "medical": "a health claim",
    "eco": "an environmental or ethical claim",
    "protection": "a claim of protection",
    "quality": "a claim of quality or origin",
    "guarantee": "a guarantee",
    "superlative": "a superlative",
}
_KINDS: dict[str, FactKind] = {"colour": "colour", "material": "material", "size": "size", "number": "number"}
Fault = tuple[Kind, str]


def find_untruths(text: str, facts: Facts, policy: Policy = NO_POLICY) -> list[Finding]:
    evidence, findings = facts.evidence, []
    vouched = policy.vouched_for(text)
    for offset, statement in located_statements(evidence.masked(facts.without_kept(text))):
        terms = read(statement)
        is_quoted = quoted(statement) in evidence.quotable
        for at, term in enumerate(terms):
            start, end = offset + term.start, offset + term.end
            if term.sense.claim in _COMMERCIAL:
                fault: Fault | None = (
                    term.sense.claim,
                    f"a promise about {term.sense.claim}, which can change",
                )
            elif is_quoted:
                continue
            elif not (fault := _find_fault(terms, at, statement, facts)) and term.last and not term.denied:
                if (other := find_mispairing(term, evidence)) is None or not _is_stated(term, evidence):
                    continue
                start, end = min(start, offset + other.start), max(end, offset + other.end)
                fault = ("pairing", _mispaired(term, other))
            if fault and not any(low <= start and end <= high for low, high in vouched):
                findings.append(Finding(fault[0], f"says '{text[start:end]}', {fault[1]}", start, end))
        if not is_quoted:
            for first, last, reason in _misleading(terms, evidence):
                start, end = offset + first.start, offset + last.end
                findings.append(Finding("pairing", f"says '{text[start:end]}', {reason}", start, end))
    return findings


def _misleading(terms: list[Term], evidence: Evidence) -> Iterator[tuple[Term, Term, str]]:
    if evidence.mixed_with:
        for first, last in find_overstated(terms, evidence):
            yield first, last, "where the product's data gives other materials too"
    if pair := find_misowned(terms, evidence):
        yield *pair, "which the product's data does not put together"


def _mispaired(term: Term, other: Term) -> str:
    if other is term or other.role in ("thing", "name", "whole"):
        return "which the product's data says only of a part, or of something else"
    return "which the product's data does not put together"


def _is_stated(term: Term, evidence: Evidence) -> bool:
    return term.key in evidence.groups and not _is_aside(term, evidence)


def _is_aside(term: Term, evidence: Evidence) -> bool:
    """About something else, as the jeans are in "wear it with blue jeans"."""
    if term.last is None or not evidence.is_other_thing(term.last):
        return False
    if term.setting == "purpose":
        return term.role in ("thing", "shape")
    return term.setting == "advice" and (
        term.last.role != "part" or term.last.key in ("belt", "bracelet", "cap", "tie")
    )


def _find_fault(terms: list[Term], at: int, statement: str, facts: Facts) -> Fault | None:
    term, evidence = terms[at], facts.evidence
    if is_superlative(terms, at):
        said = " ".join(one.word for one in terms[at : at + 2])
        is_own = said in evidence.spelled or term.key in evidence.titled
        return None if is_own else ("superlative", "a superlative that the product's data does not make")
    if term.role in ("free", "unknown") and names_colour(terms, at) and term.word not in evidence.spelled:
        return ("colour", UNSUPPORTED)
    if term.role == "free" and is_fitting(terms, at) and look_up(term.word)[0] not in evidence.stems:
        return ("feature", UNSUPPORTED)
    is_capital = statement[term.start].isupper()
    if term.role not in CONTENT or term.role in ("whole", "measure", "name"):
        is_new = is_capital and is_name(terms, at, statement) and not _is_spelled(term, evidence)
        return ("brand", UNSUPPORTED) if is_new else None
    if term.key in evidence.groups:
        is_doubtful = term.far_from_denial or term.role in ("thing", "unknown") or term.key in evidence.denied
        if term.denied and not is_doubtful:
            return ("denial", "and denies it, where the product's data does not")
        return None
    if _says_nothing(terms, at, evidence):
        return None
    if term.key in evidence.denied:
        return None if term.denied else ("denial", "which the product's data denies")
    if term.role == "unknown":
        if is_capital and is_name(terms, at, statement):
            return ("brand", UNSUPPORTED)
        if facts.language in ("en", None):
            return None if is_prose(terms, at, evidence) else ("feature", UNSUPPORTED)
        return None if term.word in GRAMMAR.get(facts.language, ()) else ("feature", UNSUPPORTED)
    return _unsupported(terms, at, evidence)


def _is_spelled(term: Term, evidence: Evidence) -> bool:
    return term.word.removesuffix("'s") in evidence.spelled


def _says_nothing(terms: list[Term], at: int, evidence: Evidence) -> bool:
    term = terms[at]
    if term.word in ("small", "large", "medium") and term.last is term and not (at and term.asserted):
        return True
    return (term.role != "claim" and _is_aside(term, evidence)) or (
        term.role == "shape" and is_idle(terms, at)
    )


def _unsupported(terms: list[Term], at: int, evidence: Evidence) -> Fault | None:
    """For a listed word or a number that the data neither affirms nor denies."""
    term = terms[at]
    if claim := term.sense.claim:
        return (claim, f"{_CLAIMS[claim]} that the product's data does not make")
    if term.role in ("feature", "part") and term.key != "lining" and look_up(term.word)[0] in evidence.stems:
        return None
    if term.denied and term.role in ("part", "thing") and not term.far_from_denial:
        return None  # a part that the data never mentions is hardly there
    if is_everyday(terms, at):
        return None
    if term.role == "number":
        if any(head.key == "size" for head in term.heads) and not term.unit:
            return ("size", UNSUPPORTED)
        if term.unit and re.search(rf"(?<![\d.]){re.escape(term.word)}(?![\d.])", evidence.spelled):
            return ("unit", "where the product's data has that number with another unit, or none")
    return (_KINDS.get(term.role, "feature"), UNSUPPORTED)
