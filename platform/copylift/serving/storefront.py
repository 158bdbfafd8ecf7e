"""Which copy each visitor gets.

`_options` decides, from a product and the arms that a visitor's hashes give. `answer` hashes one visitor
and `choose` a frame of them, and neither knows anything else.
"""

from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from copylift.catalog.fields import FIELDS
from copylift.experiments.assignment import Assigner
from copylift.experiments.hashing import BUCKETS, bucket, buckets
from copylift.files.values import as_id
from copylift.serving import shelves
from copylift.serving.changes import Mark, changes_since
from copylift.serving.exploration import Exploration
from copylift.serving.shelves import Lottery, Shelf, Update, Version
from copylift.serving.switch import original_since
from copylift.store.workspace import Workspace

_ONLY = (0,)


class Choice(msgspec.Struct, frozen=True, gc=False):
    product_id: str
    """The catalog's, where an alias was asked for."""
    version: Version | None
    """None for an unknown product, and where the shop's own title or photograph stays."""
    on_page: str | None
    """The id of the description that the shop's own page shows. None for an unknown product."""
    probability: float | None = None
    experiment: str | None = None
    arm: str | None = None


class _Stock(msgspec.Struct, frozen=True, gc=False):
    """What decides one field. A field's answers cost nothing for the tests of another."""

    live: Shelf
    assigners: list[Assigner]
    tests: list[tuple[str, Shelf | None, dict[str, Shelf]]]
    """Each one's key, its products, and its arms' copy. A holdout has all products."""
    exploration: Exploration | None
    has_own: bool
    """Whether the shop's own copy is a version."""


def _stock(field: str, update: Update, held: dict[Hashable, Shelf]) -> _Stock:
    tests = [one for one in update.tests if one.experiment.plan.holdout or one.experiment.plan.field == field]
    shelved = [
        (key, held.get((key,)), {arm: held.get((key, arm, field), {}) for arm in test.assigner.names})
        for test in tests
        for key in [test.experiment.key]
    ]
    described = field == "description"
    exploration = update.exploration if described else None
    return _Stock(held[field], [test.assigner for test in tests], shelved, exploration, described)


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
            update = (
                shelves.read_update(changes, self._shelves) if changes.everything or changes.topics else None
            )
        self._mark = changes.mark
        return update

    def apply(self, update: Update) -> None:
        held = {}
        for name, (gone, fresh) in update.shelves.items():
            shelf = held[name] = fresh if gone is None else self._shelves[name]
            if gone is not None:
                for key in gone:
                    shelf.pop(key, None)
                shelf.update(fresh)
        self._shelves = held
        self._aliases = held["aliases"]
        self._own: dict[str, Version] = held["own"]
        self._texts: dict[str, Version | None] = held["texts"]
        self._lotteries: dict[str, Lottery] = held.get(update.exploration, {})
        self._fields: dict[str, _Stock] = {field: _stock(field, update, held) for field in FIELDS}

    def __len__(self) -> int:
        return len(self._own)

    def _options(
        self, stock: _Stock, product_id: str, arms: Sequence[str | None], explores: bool, photographs: bool
    ) -> tuple[Sequence[int], Sequence[Choice]]:
        """What a page may show, and the bucket at which each choice starts.

        A place for `photographs` takes no drawn image, and so is part of no test that has one in any arm.
        """
        own = self._own.get(product_id)
        if own is None:
            return _ONLY, (Choice(product_id, None, None),)
        on_page = own.exported_id or own.copy_id
        if not stock.has_own:
            own = None
        if self.original_only:
            return _ONLY, (Choice(product_id, own, on_page),)
        live = self._texts.get(stock.live.get(product_id, "")) or own
        if photographs and live and live.drawn:
            live = None
        # Tests and the holdout come first, so that starting to explore cannot dilute a verdict.
        for (key, scope, copy), arm in zip(stock.tests, arms, strict=True):
            is_holdout = scope is None
            if arm is not None and (scope is None or product_id in scope):
                if photographs and not is_holdout and self._has_drawn(copy, product_id):
                    continue
                version = live
                if copy_id := copy[arm].get(product_id):
                    version = self._version(copy_id, own) or (own if is_holdout else live)
                    if photographs and version and version.drawn:
                        version = None
                return _ONLY, (Choice(product_id, version, on_page, None, key, arm),)
        if explores and (lottery := self._lotteries.get(product_id)):
            # The shop's text gives way to whatever is live. So does a withdrawn one, and nobody else moves.
            return lottery.starts, [
                Choice(
                    product_id,
                    text if text and not text.by_shop else live,
                    on_page,
                    probability if text else None,
                )
                for copy_id, probability in zip(lottery.copy_ids, lottery.probabilities, strict=True)
                for text in [self._version(copy_id, own)]
            ]
        return _ONLY, (Choice(product_id, live, on_page),)

    def _version(self, copy_id: str, own: Version | None) -> Version | None:
        return own if own and copy_id == own.copy_id else self._texts.get(copy_id)

    def _has_drawn(self, arms: dict[str, Shelf], product_id: str) -> bool:
        versions = (self._texts.get(copy.get(product_id, "")) for copy in arms.values())
        return any(version and version.drawn for version in versions)

    def answer(
        self,
        visitor_id: str,
        product_ids: Sequence[str],
        traits: Mapping[str, Any] | None = None,
        field: str = "description",
        drawn: bool = False,
    ) -> list[Choice]:
        """For one visitor's page. A blank visitor gets the live copy. `drawn` allows drawn images."""
        stock, photographs = self._fields[field], field == "artwork" and not drawn
        visitor_id, exploration = visitor_id.strip(), stock.exploration
        arms = [assigner.arm(visitor_id, traits) for assigner in stock.assigners]
        explores = bool(
            exploration and visitor_id and bucket(exploration.share_seed, visitor_id) < exploration.share
        )
        answers = []
        for asked in map(str.strip, product_ids):
            product_id = self._aliases.get(asked, asked)
            starts, choices = self._options(stock, product_id, arms, explores, photographs)
            place = 0
            if exploration and len(starts) > 1:
                place = round(bucket(exploration.pick_seed, _pair(visitor_id, product_id)) * BUCKETS)
            answers.append(choices[bisect_right(starts, place) - 1])
        return answers

    def choose(self, requests: pl.DataFrame, field: str = "description", drawn: bool = False) -> pl.DataFrame:
        """Add `text, html, copy_id, probability, experiment, arm` to rows of `visitor_id, product_id`.

        Show `html` or `text`, and log the rest with the view. All are null for an unknown product, and
        `text` is where the shop's own title or photograph stays.
        """
        stock, photographs = self._fields[field], field == "artwork" and not drawn
        asked, exploration = requests.with_columns(as_id(requests["visitor_id"])), stock.exploration
        visitors = asked["visitor_id"]
        cases = pl.DataFrame([as_id(asked["product_id"]).fill_null("")]).with_columns(
            *(assigner.arms(asked).alias(str(number)) for number, assigner in enumerate(stock.assigners)),
            explores=buckets(exploration.share_seed, visitors) < exploration.share if exploration else False,
        )
        distinct = cases.unique()
        options = [
            self._options(stock, self._aliases.get(product_id, product_id), arms, explores, photographs)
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
