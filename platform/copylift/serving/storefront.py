"""Which copy each visitor gets.

`_options` decides, from a product and the arms that a visitor's hashes give. `answer` hashes one visitor
and `choose` a frame of them, and neither knows anything else.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import msgspec
import numpy as np
import polars as pl
import sqlalchemy as sa

from copylift.experiments.enrolment import CopyTest, copy_tests
from copylift.experiments.hashing import BUCKETS, bucket, buckets
from copylift.files.values import as_id
from copylift.serving import shelves
from copylift.serving.changes import Changes, Mark, changes_since
from copylift.serving.exploration import Exploration
from copylift.serving.shelves import Part, Version
from copylift.serving.switch import original_since
from copylift.store.schema.catalog import product_aliases, products
from copylift.store.workspace import Workspace

Shelf = dict[str, Any]
Reader = Callable[[sa.Connection, Part], Shelf]


class Choice(msgspec.Struct, frozen=True, gc=False):
    product_id: str
    """The catalog's, where an alias was asked for."""
    version: Version | None
    probability: float | None = None
    experiment: str | None = None
    arm: str | None = None


@dataclass(frozen=True)
class Update:
    tests: list[CopyTest]
    exploration: Exploration | None
    shelves: dict[Hashable, tuple[list[str] | None, Shelf]]
    """The keys that went stale and what they hold now, or None and a whole shelf."""


class Storefront:
    """Answers from memory, as things stood when it was made or refreshed. Asking records nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._mark: Mark | None = None
        self._shelves: dict[Hashable, Shelf] = {}
        self.refresh()

    def refresh(self) -> None:
        """Reload what has changed."""
        with self._workspace.engine.connect() as connection:
            self.original_only = original_since(connection) is not None
        if update := self.read_update():
            self.apply(update)

    def read_update(self) -> Update | None:
        """The slow half of a refresh, which another thread may run. Apply each before reading the next."""
        with changes_since(self._workspace, self._mark) as changes:
            update = self._read(changes) if changes.everything or changes.topics else None
        self._mark = changes.mark
        return update

    def _read(self, changes: Changes) -> Update:
        connection = changes.connection
        tests, exploration = copy_tests(connection), Exploration.load(connection)
        keys = products.c.product_id, product_aliases.c.alias
        changed = {key: None if changes.everything else changes.ids(key.name) for key in keys}
        read: dict[Hashable, tuple[list[str] | None, Shelf]] = {}
        for name, reader in _readers(tests, exploration).items():
            key = keys[name == "aliases"]
            stale = changed[key] if name in self._shelves else None
            read[name] = stale, {}
            for part in shelves.whole(connection, key) if stale is None else shelves.some(stale):
                read[name][1].update(reader(connection, part))
        return Update(tests, exploration, read)

    def apply(self, update: Update) -> None:
        held = {}
        for name, (stale, fresh) in update.shelves.items():
            shelf = held[name] = fresh if stale is None else self._shelves[name]
            if stale:
                for key in set(stale).difference(fresh):
                    shelf.pop(key, None)
                shelf.update(fresh)
        self._shelves, self._exploration = held, update.exploration
        self._aliases, self._live, self._own = held["aliases"], held["live"], held["own"]
        self._lotteries = held.get(update.exploration, {})
        self._assigners = [test.assigner for test in update.tests]
        self._tests = [
            (key, held.get((key,)), {arm: held.get((key, arm), {}) for arm in test.assigner.names})
            for test in update.tests
            for key in [test.experiment.key]
        ]

    def __len__(self) -> int:
        return len(self._live)

    def _options(
        self, product_id: str, arms: Sequence[str | None], explores: bool
    ) -> tuple[Sequence[int], Sequence[Choice]]:
        """What a page may show, and the bucket at which each choice starts."""
        own = self._own.get(product_id)
        live = self._live.get(product_id, own)
        if self.original_only:
            return (0,), (Choice(product_id, own or live),)
        # Tests and the holdout come first, so that starting to explore cannot dilute a verdict.
        for (key, scope, copy), arm in zip(self._tests, arms, strict=True):
            if arm is not None and (scope is None or product_id in scope):
                return (0,), (Choice(product_id, copy[arm].get(product_id, live), None, key, arm),)
        if explores and (lottery := self._lotteries.get(product_id)):
            candidates = zip(lottery.versions, lottery.probabilities, strict=True)
            return lottery.starts, [Choice(product_id, text or live, chance) for text, chance in candidates]
        return (0,), (Choice(product_id, live),)

    def answer(
        self, visitor_id: str, product_ids: Sequence[str], traits: Mapping[str, Any] | None = None
    ) -> list[Choice]:
        """For one visitor's page. A blank visitor gets the live copy."""
        visitor_id, exploration = visitor_id.strip(), self._exploration
        arms = [assigner.arm(visitor_id, traits) for assigner in self._assigners]
        explores = bool(
            exploration and visitor_id and bucket(exploration.share_seed, visitor_id) < exploration.share
        )
        answers = []
        for asked in map(str.strip, product_ids):
            product_id = self._aliases.get(asked, asked)
            starts, choices = self._options(product_id, arms, explores)
            place = 0
            if exploration and len(starts) > 1:
                place = round(bucket(exploration.pick_seed, _pair(visitor_id, product_id)) * BUCKETS)
            answers.append(choices[bisect_right(starts, place) - 1])
        return answers

    def choose(self, requests: pl.DataFrame) -> pl.DataFrame:
        """Add `text, html, copy_id, probability, experiment, arm` to rows of `visitor_id, product_id`.

        Show `html` or `text`, and log the rest with the view. There is no text for an unknown product.
        """
        asked, exploration = requests.with_columns(as_id(requests["visitor_id"])), self._exploration
        visitors = asked["visitor_id"]
        cases = pl.DataFrame([as_id(asked["product_id"]).fill_null("")]).with_columns(
            *(assigner.arms(asked).alias(str(number)) for number, assigner in enumerate(self._assigners)),
            explores=buckets(exploration.share_seed, visitors) < exploration.share if exploration else False,
        )
        distinct = cases.unique()
        options = [
            self._options(self._aliases.get(product_id, product_id), arms, explores)
            for product_id, *arms, explores in distinct.iter_rows()
        ]
        numbered = cases.join(
            distinct.with_row_index("case"), on=cases.columns, nulls_equal=True, maintain_order="left"
        )
        # Each case has its own stretch of buckets, so that one search picks for all the rows.
        places = numbered["case"].to_numpy().astype(np.int64) * BUCKETS
        starts = [case * BUCKETS + start for case, (own, _) in enumerate(options) for start in own]
        table = _table(list(chain.from_iterable(choices for _, choices in options)))
        if exploration and len(starts) > len(options):
            firsts = pl.Series([0, *accumulate(len(own) for own, _ in options)])
            pairs = _pair(visitors, table["product_id"].gather(firsts.gather(numbered["case"])))
            places += np.rint(np.nan_to_num(buckets(exploration.pick_seed, pairs)) * BUCKETS).astype(np.int64)
        return requests.with_columns(table.drop("product_id")[np.searchsorted(starts, places, "right") - 1])


def _pair(visitor_id: Any, product_id: Any) -> Any:
    """Of two texts, or of two series."""
    return visitor_id + "\n" + product_id


def _table(choices: list[Choice]) -> pl.DataFrame:
    versions = [choice.version for choice in choices]
    html = {version.copy_id: version.html for version in set(versions) if version}
    columns = {
        "product_id": [choice.product_id for choice in choices],
        "text": [version and version.text for version in versions],
        "html": [version and html[version.copy_id] for version in versions],
        "copy_id": [version and version.copy_id for version in versions],
        "probability": [choice.probability for choice in choices],
        "experiment": [choice.experiment for choice in choices],
        "arm": [choice.arm for choice in choices],
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String()) | {"probability": pl.Float64()})


def _readers(tests: list[CopyTest], exploration: Exploration | None) -> dict[Hashable, Reader]:
    """The shelves that are needed now. One whose name is new is read whole."""
    readers: dict[Hashable, Reader] = {
        "aliases": shelves.read_aliases,
        "live": shelves.read_live,
        "own": shelves.read_own,
    }
    if exploration:
        readers[exploration] = partial(shelves.read_lotteries, exploration)
    for experiment in (test.experiment for test in tests):
        key, arms = experiment.key, experiment.plan.arms
        if experiment.plan.holdout:
            readers[key, arms[0].name] = partial(shelves.read_held_back, experiment)
        else:
            readers[key,] = partial(shelves.read_scope, experiment)
            readers |= {
                (key, arm.name): partial(shelves.read_copy_set, arm.copy_set) for arm in arms if arm.copy_set
            }
    return readers
