"""Texts with their differences, faults and phrases marked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from markupsafe import Markup

from copylift.checks.findings import Finding
from copylift_dashboards.parts.blocks import joined

MOST_WORDS = 1500
"""Comparing takes time by the square of the length, so later words stay unmarked."""
FAINTEST, STRONGEST = 0.005, 0.08

Place = tuple[int, int]


def compared(old: str, new: str, findings: Sequence[Finding] = ()) -> tuple[Markup, Markup]:
    """The old text with what is gone struck out, and the new one with what is added or at fault.

    Punctuation is not compared: a comma that is struck out reads as a semicolon.
    """
    words = [
        list(re.finditer(r"[\u3040-\u9fff]|\w+(?:['’.,]\w+)*", text))[:MOST_WORDS] for text in (old, new)
    ]
    before, after = ([word[0].casefold() for word in side] for side in words)
    matcher = SequenceMatcher(None, before, after)
    gone, added = [], []
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind in ("delete", "replace"):
            gone.append((words[0][old_start].start(), words[0][old_end - 1].end()))
        if kind in ("insert", "replace"):
            added.append((words[1][new_start].start(), words[1][new_end - 1].end()))
    faults = [(finding.start, finding.end) for finding in findings]
    return _marked(old, {"del": gone}), _marked(new, {"ins": added, "mark": faults})


def _marked(text: str, places: Mapping[str, Iterable[Place]]) -> Markup:
    """Where places overlap, the later tag wins."""
    tags = [""] * len(text)
    for name, own in places.items():
        for start, end in own:
            tags[start:end] = [name] * len(text[start:end])
    runs = (
        (name, "".join(letter for _, letter in run))
        for name, run in groupby(zip(tags, text, strict=True), lambda pair: pair[0])
    )
    return joined(Markup("<{0}>{1}</{0}>").format(name, run) if name else run for name, run in runs)


def shaded(phrases: Iterable[Mapping[str, Any]]) -> Markup:
    """Rows of `phrase, uplift`. A stronger effect is a deeper shade."""
    return Markup(" ").join(_phrase(row["phrase"], row["uplift"]) for row in phrases)


def _phrase(words: str, uplift: float) -> str:
    if abs(uplift) < FAINTEST:
        return words
    return Markup(
        '<span class="phrase {}" style="background:color-mix(in srgb,var(--tone) {:.0f}%,transparent)">'
        "{}&nbsp;<sup>{}</sup></span>"
    ).format(
        "good" if uplift > 0 else "bad",
        5 + 22 * min(1, abs(uplift) / STRONGEST),
        words,
        f"{uplift:+.0%}".replace("-", "−"),
    )
