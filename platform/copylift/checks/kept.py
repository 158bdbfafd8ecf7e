"""Size, care and safety statements, which a new description must keep."""

import re
from collections.abc import Iterator

from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.lexicon import CONTENT
from copylift.checks.notices import Notice
from copylift.checks.phrases import read
from copylift.checks.terms import SIZE_UNITS, folded
from copylift.checks.words import statements


def with_kept(text: str, facts: Facts) -> str:
    """The text, then a line for each statement of the shop's that it lacks, word for word."""
    return "\n".join([text, *(notice.text for notice in _missing(text, facts.kept))])


def without_kept(text: str, facts: Facts) -> str:
    """Takes off what `with_kept` adds."""
    return facts.without_kept(text)


def find_dropped(text: str, facts: Facts) -> Iterator[Finding]:
    for notice in _missing(text, [notice for notice in facts.kept if notice.kind != "model"]):
        yield Finding("dropped", f"drops the {notice.kind} statement '{notice.text}'")


def _missing(text: str, notices: list[Notice]) -> list[Notice]:
    if not notices:
        return []
    spaced = " ".join(folded(text).split())
    missing = [notice for notice in notices if not _quotes(spaced, folded(notice.text).rstrip(".!"))]
    if not any(notice.kind in ("size", "care") for notice in missing):
        return missing
    said = _gist(text)
    return [notice for notice in missing if not _is_reworded(notice, said)]


def _quotes(text: str, statement: str) -> bool:
    """As whole words: neither "15 cm" nor "1.5 cm" keeps "5 cm"."""
    before, found, after = text.rpartition(statement)
    return bool(found) and not re.search(r"(?:\w|\d[.,])\Z", before[-2:]) and not after[:1].isalnum()


def _gist(text: str) -> set[tuple[str, bool]]:
    terms = (term for statement in statements(text) for term in read(statement))
    return {(term.key, term.denied) for term in terms if term.role in CONTENT and term.role != "whole"}


def _is_reworded(notice: Notice, said: set[tuple[str, bool]]) -> bool:
    """A measurement may be said anew, and so may care in the same terms. A warning may not."""
    if notice.kind not in ("size", "care"):
        return False
    gist = _gist(notice.text)
    if notice.kind == "size":
        gist = {(key, denied) for key, denied in gist if key.partition(" ")[2] in SIZE_UNITS} or gist
    return bool(gist) and gist <= said
