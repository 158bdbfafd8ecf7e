"""Changing the shop's rules for copy, which hold for stored texts too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from copylift.batches.spread import HERE, Spread
from copylift.catalog.policy import read_policy, store_policy
from copylift.catalog.rechecking import Recheck, recheck_all
from copylift.catalog.text import any_to_text
from copylift.checks.policy import Policy
from copylift.errors import InputError
from copylift.files.tables import read_table
from copylift.files.values import as_text
from copylift.progress import Progress, silent
from copylift.store.database import take_turn


@dataclass(frozen=True)
class RuleChange:
    ban: Sequence[str] = ()
    require: Sequence[str] = ()
    prove: Sequence[str] = ()
    drop: Sequence[str] = ()
    """From whichever list holds them."""
    fewest_words: int | None = None
    most_characters: int | None = None
    title_width: int | None = None


def change_rules(
    connection: sa.Connection,
    change: RuleChange,
    chosen_by: str,
    progress: Progress = silent,
    spread: Spread = HERE,
) -> tuple[Policy, Recheck]:
    """Texts that break the new rules are withdrawn at once, live ones too. The caller commits."""
    take_turn(connection, "review")
    old = read_policy(connection)
    dropped = _keys(change.drop)
    if unknown := dropped - _keys((*old.banned, *old.required, *old.proven)):
        raise InputError(f"'{min(unknown)}' is in none of the shop's lists. `copylift rules` shows them.")

    def listed(known: Sequence[str], added: Sequence[str]) -> list[str]:
        return [*(phrase for phrase in known if phrase.casefold() not in dropped), *added]

    new = replace(
        old,
        banned=listed(old.banned, change.ban),
        required=listed(old.required, change.require),
        proven=listed(old.proven, change.prove),
        fewest_words=old.fewest_words if change.fewest_words is None else change.fewest_words,
        most_characters=old.most_characters if change.most_characters is None else change.most_characters,
        title_width=old.title_width if change.title_width is None else change.title_width,
    )
    if new == old:
        return old, Recheck()
    store_policy(connection, new, chosen_by)
    return new, recheck_all(connection, progress, spread=spread)


def read_phrases(path: Path) -> list[str]:
    """The column `phrase` of a table."""
    table = read_table(
        path, required=["phrase"], aliases={"phrase": ("phrases", "word", "words", "term", "terms")}
    )
    return list(filter(None, map(any_to_text, as_text(table["phrase"]).drop_nulls())))


def _keys(phrases: Iterable[str]) -> set[str]:
    return {" ".join(phrase.split()).casefold() for phrase in phrases}
