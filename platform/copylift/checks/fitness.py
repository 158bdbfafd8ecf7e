"""Whether a text is fit to show."""

from collections.abc import Sequence

from copylift.checks.facts import Facts
from copylift.checks.findings import Finding
from copylift.checks.form import find_bad_form
from copylift.checks.kept import find_dropped
from copylift.checks.policy import Policy
from copylift.checks.similarity import NEAR_COPY, overlap, word_pairs
from copylift.checks.truth import NO_POLICY, find_untruths

_GARBLING = ("damage", "markup", "language")
"""These make nonsense of a text's words, so they are the reason to give first."""


def check_texts(
    texts: Sequence[str],
    facts: Facts,
    policy: Policy = NO_POLICY,
    rivals: Sequence[str] = (),
    *,
    keep: bool = True,
) -> list[list[Finding]]:
    """What is wrong with each of one product's texts; nothing, for a text that is fit to show.

    A text must differ from the `rivals` and from the texts that passed before it. Without `keep`, it need not
    hold the shop's required words, or the description's statements on size, care and safety.
    """
    passed = [word_pairs(rival, facts) for rival in rivals]
    results = []
    for text in texts:
        found = _check(text, facts, policy, keep)
        if not found and len(texts) + len(rivals) > 1:
            pairs = word_pairs(text, facts)
            if (alike := max((overlap(pairs, other) for other in passed), default=0)) >= NEAR_COPY:
                found = [Finding("near-copy", f"is {alike:.0%} the same as another candidate")]
            else:
                passed.append(pairs)
        results.append(found)
    return results


def check_substance(text: str, facts: Facts, policy: Policy, *, keep: bool = True) -> list[Finding]:
    """What a text says and leaves out, whatever its form."""
    missing = (*policy.find_missing(text), *find_dropped(text, facts)) if keep else ()
    return [*find_untruths(text, facts, policy), *policy.find_banned(text), *missing]


def find_problem(text: str, facts: Facts, policy: Policy = NO_POLICY, *, keep: bool = True) -> str | None:
    """The first reason to hold a text back, or None."""
    return next((finding.reason for finding in _check(text, facts, policy, keep)), None)


def _check(text: str, facts: Facts, policy: Policy, keep: bool) -> list[Finding]:
    if len(text) > policy.most_characters:
        limit = policy.most_characters
        return [Finding("length", f"is longer than {limit:,} characters", limit, len(text))]
    found = [*check_substance(text, facts, policy, keep=keep), *find_bad_form(text, facts, policy)]
    return sorted(found, key=lambda finding: finding.kind not in _GARBLING)
