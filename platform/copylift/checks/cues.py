"""What a word's neighbours tell of it: whether it names, boasts, describes, or only fills a sentence."""

import re

from copylift.checks.evidence import Evidence
from copylift.checks.lexicon import CONTENT, look_up
from copylift.checks.terms import Term

_MANNER = re.compile(r"[a-z]{3,}(?:ly|ness|ful|ous|ish|ity|esque)")
_PROPERTY = re.compile(r"(?:s|ed|ble|proof|ic|al|ant|ent|ive|ing)$")
_SUPERLATIVE = re.compile(
    r"(?!(?:inter|for|mod|hon|harv|requ|sugg|inv|lat|ch|cr|gu|qu|cont|earn)est)[a-z]{3,}est"
)
_CALENDAR = re.compile(r"\w+days?|christmas|diwali|easter|valentine's|halloween|eid|thanksgiving|i")

# Facts in "a heat shield" and "it has a case", but not in "beat the heat" or "make the case".
_EVERYDAY = """
    animal band base bridge case cat chain cover cup dog door dust fire flower frame glow grip heat heel label
    leg mirror movement noise pet platform power proof rain running screen shade shimmer snow sparkle strength
    strong support sweat texture tip toe training water wind
"""
_EVERYDAY_WORDS = frozenset(word + ending for word in _EVERYDAY.split() for ending in ("", "s"))
# Words of everyday talk that are fittings after "has": "an edge over the rest", but "it has raised edges".
_FITTINGS = """
    arm calendar corner edge feet floor foot gate key keys map nest pin raised roof seal seat
    shelf shoulder spring stamp storage string table track tread window wing wrap
"""
_FITTING_WORDS = frozenset(word + ending for word in _FITTINGS.split() for ending in ("", "s"))
_MAKING = frozenset({"designed", "made", "created", "crafted", "built"})
_RIVALS = frozenset({"all", "any", "anything", "every", "other", "others", "most", "the", "ever", "ordinary"})
_AFTER_ORDERS = ("shopper", "pointer", "article", "for", "in", "over")
_PARTICLES = frozenset({"up", "out", "off", "down", "it", "them", "things", "around", "away", "back"})


def is_superlative(terms: list[Term], at: int) -> bool:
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


def is_name(terms: list[Term], at: int, statement: str) -> bool:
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


def is_fitting(terms: list[Term], at: int) -> bool:
    if terms[at].word not in _FITTING_WORDS:
        return False
    leading = (
        one for one in reversed(terms[:at]) if one.role not in (*CONTENT, "article", "praise", "and", "comma")
    )
    lead = next(leading, None)
    return lead is not None and lead.role == "with"


def is_everyday(terms: list[Term], at: int) -> bool:
    """A word that can name a feature, but does not here."""
    return terms[at].word in _EVERYDAY_WORDS and not _is_given_as_fact(terms, at)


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


def names_colour(terms: list[Term], at: int) -> bool:
    """Shops call colours anything: "it comes in storm", "a pebble shade"."""
    before, after = terms[at - 1] if at else None, terms[at + 1 : at + 2]
    if after:
        return after[0].word in ("shade", "hue", "colour", "color") and bool(
            before and before.role == "article"
        )
    return before is not None and before.key in ("comes_in", "available_in")


def is_idle(terms: list[Term], at: int) -> bool:
    """A word of shape that describes nothing, as in "all night long"."""
    term = terms[at]
    if term.heads and not term.loose:
        return False
    if term.last is not term:
        return terms[at + 1].role == "unknown"
    return not (at and terms[at - 1].role == "is" and at + 1 == len(terms))


def is_prose(terms: list[Term], at: int, evidence: Evidence) -> bool:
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
    if root != word and len(root) > 3 and re.search(rf"\b{root}(?:s|e|es|er|ers)?\b", evidence.spelled):
        return True
    return len(word) > 6 and re.search(r"\b" + "[ -]?".join(word) + r"\b", evidence.spelled) is not None
