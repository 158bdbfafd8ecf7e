"""Whether a product's data supports the facts and claims of a text."""

import re
from functools import lru_cache

from copylift.checks.evidence import Evidence, quoted
from copylift.checks.facts import Facts
from copylift.checks.findings import FactKind, Finding, Kind
from copylift.checks.language import GRAMMAR
from copylift.checks.lexicon import CONTENT, look_up
from copylift.checks.pairings import find_mispairing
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
_MANNER = re.compile(r"[a-z]{3,}(?:ly|ness|ful|ous|ish|ity|esque)")
_PROPERTY = re.compile(r"(?:s|ed|ble|proof|ic|al|ant|ent|ive|ing)$")
_SUPERLATIVE = re.compile(
    r"(?!(?:inter|for|mod|hon|harv|requ|sugg|inv|lat|ch|cr|gu|qu|cont|earn)est)[a-z]{3,}est"
)
_CALENDAR = re.compile(r"\w+days?|christmas|diwali|easter|valentine's|halloween|eid|thanksgiving|i")

# Facts in "a heat shield" and "it has a case", but not in "beat the heat" or "make the case".
_EVERYDAY = frozenset(
    """
    animal band base bridge case cat chain cover cup dog door dust fire flower frame glow grip heat heel label
    leg mirror movement noise pet platform power proof rain running screen shade shimmer snow sparkle strength
    strong support sweat texture tip toe training water wind
    """.split()
)
_MAKING = frozenset({"designed", "made", "created", "crafted", "built"})
_RIVALS = frozenset({"all", "any", "anything", "every", "other", "others", "most", "the", "ever", "ordinary"})
_AFTER_ORDERS = ("shopper", "pointer", "article", "for", "in", "over")
_PARTICLES = frozenset({"up", "out", "off", "down", "it", "them", "things", "around", "away", "back"})

Fault = tuple[Kind, str]

_read = lru_cache(maxsize=4096)(read)  # a writer's openings and closings come again and again


def find_untruths(text: str, facts: Facts, policy: Policy = NO_POLICY) -> list[Finding]:
    evidence, findings = facts.evidence, []
    vouched = policy.vouched_for(text)
    for offset, statement in located_statements(evidence.masked(text)):
        terms = _read(statement)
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
    return findings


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
    if _is_superlative(terms, at):
        is_own = (
            " ".join(one.word for one in terms[at : at + 2]) in evidence.spelled
            or term.key in evidence.titled
        )
        return None if is_own else ("superlative", "a superlative that the product's data does not make")
    if term.role in ("free", "unknown") and term.word not in evidence.spelled and _names_colour(terms, at):
        return ("colour", UNSUPPORTED)
    if term.role not in CONTENT or term.role in ("whole", "measure", "name"):
        is_name = statement[term.start].isupper() and _is_name(terms, at, statement) and term.role != "name"
        return ("brand", UNSUPPORTED) if is_name and term.word not in evidence.spelled else None
    if term.denied:
        is_doubtful = term.far_from_denial or term.role in ("thing", "unknown")
        if term.key in evidence.denied or (is_doubtful and term.key in evidence.groups):
            return None
        if term.key in evidence.groups:
            return ("denial", "and denies it, where the product's data does not")
    elif term.key in evidence.groups:
        return None
    if (term.role != "claim" and _is_aside(term, evidence)) or (term.role == "shape" and _is_idle(terms, at)):
        return None
    if term.word in ("small", "large", "medium") and term.last is term and not (at and term.asserted):
        return None
    if term.key in evidence.denied:
        return ("denial", "which the product's data denies")
    if term.role in ("feature", "part") and term.key != "lining" and look_up(term.word)[0] in evidence.stems:
        return None
    if term.denied and term.role in ("part", "thing") and not term.far_from_denial:
        return None  # what the data never mentions, the product hardly has
    if claim := term.sense.claim:
        return (claim, f"{_CLAIMS[claim]} that the product's data does not make")
    if term.word.removesuffix("s") in _EVERYDAY and not _is_given_as_fact(terms, at):
        return None
    if term.role == "unknown":
        if statement[term.start].isupper() and _is_name(terms, at, statement):
            return ("brand", UNSUPPORTED)
        if term.word in GRAMMAR.get(facts.language or "", ()):
            return None
        if facts.language in ("en", None) and _is_prose(terms, at, evidence):
            return None
    if term.role == "number":
        if any(head.key == "size" for head in term.heads) and not term.unit:
            return ("size", UNSUPPORTED)
        if term.unit and re.search(rf"(?<![\d.]){re.escape(term.word)}(?![\d.])", evidence.spelled):
            return ("unit", "where the product's data has that number with another unit, or none")
    return (_KINDS.get(term.role, "feature"), UNSUPPORTED)


def _is_superlative(terms: list[Term], at: int) -> bool:
    term = terms[at]
    if term.sense.claim == "superlative":
        return True
    if term.word == "than":  # "better than the rest", but not "more than a shirt"
        return at + 1 < len(terms) and terms[at + 1].word in _RIVALS
    if not term.word.endswith("st"):
        return False
    before = terms[at - 1].word if at else ""
    if term.word in ("most", "least"):
        return before in ("the", "our") or before.endswith("'s")
    return term.role == "unknown" and _SUPERLATIVE.fullmatch(term.word) is not None


def _is_name(terms: list[Term], at: int, statement: str) -> bool:
    """A capital in mid-sentence, unless the whole is set as a heading."""
    if at == 0 and len(terms) > 1 and terms[0].role not in ("shopper", "other", "pointer", "article"):
        return (
            terms[1].word in _MAKING and terms[2:3] != [] and terms[2].word in ("it", "this", "these", "them")
        )
    if at == 0 or terms[at - 1].role in ("colon", "pause") or _CALENDAR.fullmatch(terms[at].word):
        return False
    return (
        any(statement[term.start].islower() and len(term.word) > 3 for term in terms)
        or terms[at - 1].word == "by"
    )


def _is_given_as_fact(terms: list[Term], at: int) -> bool:
    term = terms[at]
    before = terms[at - 1] if at else None
    if term.denied and not term.far_from_denial:
        return True
    if term.role == "part":
        return (
            term.asserted
            and any(one.role == "with" for one in terms[:at])
            and (not before or before.word != "every")
        )
    is_verb = term.last is term and before is not None and before.role in CONTENT
    return (term.asserted and not is_verb) or term.last is not term


def _names_colour(terms: list[Term], at: int) -> bool:
    """Shops call colours anything: "it comes in storm", "a pebble shade"."""
    before, after = terms[at - 1] if at else None, terms[at + 1 : at + 2]
    if after:
        return after[0].word in ("shade", "hue", "colour", "color") and bool(
            before and before.role == "article"
        )
    return before is not None and before.key in ("comes_in", "available_in")


def _is_idle(terms: list[Term], at: int) -> bool:
    """A word of shape that describes nothing, as in "all night long"."""
    term = terms[at]
    if term.heads and not term.loose:
        return False
    if term.last is not term:
        return terms[at + 1].role == "unknown"
    return not (at and terms[at - 1].role == "is" and at + 1 == len(terms))


def _is_prose(terms: list[Term], at: int, evidence: Evidence) -> bool:
    """An unlisted word that tells of the shopper, an occasion or a manner, and not of the product."""
    term = terms[at]
    if not term.word.replace("'", "").isalpha() or not term.word.isascii():
        return False
    before = terms[at - 1] if at else None
    after = terms[at + 1] if at + 1 < len(terms) else None
    if _is_derived(term.word, evidence) or (_MANNER.fullmatch(term.word)):
        return True
    if after and term.last is not term and after.role != "unknown":
        return False  # it describes what follows
    if term.setting == "purpose" or (before and before.role == "shopper"):
        return True
    if at == 0:
        if after and (after.role in _AFTER_ORDERS or after.word in _PARTICLES):
            return not term.word.endswith(("s", "ed", "able"))
        return len(terms) > 3 and term.last is term and not _PROPERTY.search(term.word)
    assert before is not None
    is_verb = term.last is term and before.role in ("thing", "name", "part", "feature", "whole")
    if term.asserted and not (is_verb and after and after.role not in ("and", "comma")):
        return False
    # One such word is a turn of phrase. Two say something: "repels mosquitoes".
    beside = (*terms[max(0, at - 2) : at], *terms[at + 1 : at + 3])
    return not any(one.role == "unknown" and one.key not in evidence.groups for one in beside)


def _is_derived(word: str, evidence: Evidence) -> bool:
    """ "Strappy" from "straps", "juice" from "juicer", "blackout" from "black out"."""
    root = re.sub(r"(.)\1?(?:y|er|e)$", r"\1", word)
    if word.endswith("y") and look_up(root)[1].role == "free":
        return True
    if len(root) > 3 and re.search(rf"\b{root}(?:s|e|es|er|ers)?\b", evidence.spelled):
        if root != word:
            return True
    return len(word) > 6 and re.search(r"\b" + "[ -]?".join(word) + r"\b", evidence.spelled) is not None
