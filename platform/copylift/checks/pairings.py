"""True words in a false pair: "long sleeves" from "short sleeves, long hem"."""

from collections.abc import Iterator
from itertools import pairwise

from copylift.checks.evidence import Evidence, material_of
from copylift.checks.lexicon import NOUNS
from copylift.checks.terms import Term

_SURFACES = frozenset(
    {
        "stripe",
        "check",
        "print",
        "floral",
        "ribbed",
        "padded",
        "quilted",
        "pleat",
        "knit",
        "flared",
        "textured",
        "coated",
    }
)
"""A cushioned footbed makes a cushioned shoe, but a ribbed hem makes no ribbed shirt."""
_PLACES = frozenset({"front", "back", "side", "chest", "inner", "outer", "single", "double"})
_DESCRIBING = frozenset({"colour", "material", "size", "shape", "feature", "part", "unknown", "claim"})


def find_mispairing(term: Term, evidence: Evidence) -> Term | None:
    """What the term is wrongly said of; the term itself where that is the product."""
    if term.role == "number":
        return _miscounted(term, evidence)
    if term.role not in _DESCRIBING or term.last is None:
        return None
    parts = [
        head
        for head in term.heads
        if head.sense.role in ("part", "suffix")
        and head.key in evidence.groups
        and head.key not in evidence.nouns
    ]
    is_after = bool(parts) and parts[0].start < term.start
    is_placing = term.role == "shape" and (term is not term.last or term.key in _PLACES)
    if is_after and (
        term.role in ("part", "unknown")
        or is_placing
        or (term.role == "feature" and (term.loose or term.key not in _SURFACES))
    ):
        return None
    if not parts:
        return _misattributed(term, term.last, evidence)
    if any(evidence.go_together(term.key, part.key) for part in parts):
        return None
    is_general = term.key in evidence.general
    if is_general and term.role == "unknown" and term.key in evidence.titled:
        return None
    if is_general and (term.loose or (term.role == "colour" and _takes_products_colour(parts[-1], evidence))):
        return parts[-1] if term.role == "shape" and parts[0].start == term.end + 1 else None
    return parts[-1]


def _takes_products_colour(part: Term, evidence: Evidence) -> bool:
    return part.key == "upper" and (part.key, "colour") not in evidence.values


def _misattributed(term: Term, last: Term, evidence: Evidence) -> Term | None:
    if term.role in ("colour", "material"):
        for noun in (*term.heads, last):
            own = evidence.values.get((noun.key, term.role))
            if noun.role == "unknown" and noun.key not in evidence.titled:
                if evidence.go_together(term.key, noun.key):
                    return None
                if own and not term.loose:
                    return noun
            elif (
                noun.role == "thing"
                and own
                and term.key not in own
                and _is_another_items(term, noun, evidence)
            ):
                return noun
        return None if term.key in evidence.general else last
    describes_product = last is not term and (last.role in NOUNS or last.key in ("fit", "cut", "fabric"))
    if describes_product and (
        term.key in _SURFACES or (term.role == "shape" and term.key not in ("single", "double"))
    ):
        return None if term.key in evidence.general else last
    if term.role == "shape" and last.role == "unknown" and last.start == term.end + 1:
        return None if evidence.go_together(term.key, last.key) or last.key in evidence.titled else last
    return None


def _is_another_items(term: Term, noun: Term, evidence: Evidence) -> bool:
    """In a set, such as a navy kurta with a pink dupatta."""
    others = evidence.items - {noun.key, *noun.sense.implies}
    return noun.key in evidence.items and any(
        term.key in evidence.values.get((key, term.role), ()) for key in others
    )


def _is_counted(term: Term, evidence: Evidence) -> bool:
    return any(key.isdigit() and evidence.go_together(key, term.key) for key in evidence.groups)


def _miscounted(number: Term, evidence: Evidence) -> Term | None:
    heads = [head for head in number.heads if head.role != "unknown" or head.key in evidence.groups]
    after = [
        term for term in number.described if term.role in ("material", "shape", "feature", "unknown", "thing")
    ]
    if number.unit == "%":
        material = next((term for term in after if term.role == "material"), after[0] if after else None)
        if material:
            return None if evidence.go_together(number.key, material.key) else material
    if number.unit:
        heads = [head for head in heads if head.key != "size"]
        measures = [head for head in heads if head.role == "measure" and head.key != "set"]
        parts = [head for head in heads if head.role == "part" and head.key not in evidence.nouns]
        for wanted in (
            measures,
            parts,
            [] if measures or parts else [term for term in after if term.sense.claim],
        ):
            if (
                wanted
                and not number.loose
                and not any(evidence.go_together(number.key, one.key) for one in wanted)
            ):
                return wanted[-1]
        return None
    counts_items = evidence.go_together(number.key, "set") or any(
        evidence.go_together(number.key, key) for key in evidence.items
    )
    if any(head.key == "set" for head in heads) and (counts_items or number.key == str(len(evidence.items))):
        return None
    if heads:
        if not any(evidence.go_together(number.key, head.key) for head in heads):
            return None if number.loose and heads[0].start < number.start and not after else heads[-1]
        kinds = [term for term in after if term.role == "shape" and term.key in evidence.groups]
        kinds = [term for term in kinds if term.key not in _PLACES or _is_counted(term, evidence)]
        return next((term for term in kinds if not evidence.go_together(number.key, term.key)), None)
    if not after or any(evidence.go_together(number.key, term.key) for term in after):
        return None
    return None if counts_items and after[-1].key in evidence.titled else after[-1]


def find_overstated(terms: list[Term], evidence: Evidence) -> Iterator[tuple[Term, Term]]:
    """From and to where one of several materials is given as the whole."""
    named = {term.key for term in terms}
    for before, term in pairwise(terms):
        if term.key == "100 %" and (material := material_of(term)):
            first = term
        elif term.role == "material" and before.role == "of" and before.word != "of":
            first = material = term
        else:
            continue
        is_of_part = any(head.role == "part" for head in material.heads)
        if not is_of_part and not evidence.mixed_with.get(material.key, set()) <= named:
            yield first, material


def find_misowned(terms: list[Term], evidence: Evidence) -> tuple[Term, Term] | None:
    """A part that is said to have another: "the loop has two straps"."""
    verb = next((at for at, term in enumerate(terms) if term.word in ("has", "have", "features")), 0)
    subject = terms[:verb]
    if (
        not subject
        or subject[0].word.split()[0] != "the"
        or any(term.role in (*NOUNS, "comma", "with") for term in subject)
    ):
        return None
    owner = next((term for term in subject if term.role == "part" and term is term.last), None)
    owned = next((term for term in terms[verb:] if term.role == "part" and term is term.last), None)
    if owner is None or owned is None or owner.key in evidence.titled or owned.key not in evidence.groups:
        return None
    is_quoted = f"{subject[-1].word} {terms[verb].word} " in evidence.spelled
    return None if is_quoted or evidence.go_together(owner.key, owned.key) else (owner, owned)
