"""Other work that people ask for in the dashboard."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from copylift.catalog.copy import create_copy_set
from copylift.catalog.policy import read_policy, store_policy
from copylift.catalog.rechecking import Recheck, recheck_all
from copylift.checks.policy import Policy
from copylift.desk.products import SCORES
from copylift.desk.session import unchanged
from copylift.errors import NotReadyError
from copylift.events.rollups import refresh, refreshed
from copylift.experiments import lifecycle, registry
from copylift.experiments.history import read_history
from copylift.experiments.plan import Plan
from copylift.experiments.power import Demand, measure_demand
from copylift.experiments.proposing import untested
from copylift.simulation.demo_record import demo_settings
from copylift.store.bulk import read_frame
from copylift.store.database import take_turn
from copylift.store.models import find_model
from copylift.store.workspace import Workspace, open_workspace

# Cutting any phrase shortens a text, so where length sells, every phrase would seem to.
_AMONG_PHRASES = pl.col("uplift") - pl.col("uplift").mean()


@contextmanager
def _shop(workspace: Workspace, demo: bool) -> Iterator[Workspace]:
    if not demo:
        yield workspace
        return
    with open_workspace(demo_settings(workspace.settings), workspace.progress) as simulated:
        yield simulated


def measure_traffic(workspace: Workspace, plan: dict[str, Any], gather: bool, demo: bool) -> Demand | None:
    """None where the history is too short to size a test."""
    asked = Plan.model_validate(plan)
    with _shop(workspace, demo) as shop:
        shop.progress("Reading your recent traffic", 0, None)
        refresh(shop)
        with shop.engine.connect() as connection:  # never committed, so the copy set leaves no trace
            if gather and (name := asked.arms[1].copy_set):
                versions = read_frame(connection, untested(connection, asked.field))
                if versions.is_empty():
                    return None
                create_copy_set(connection, name, versions.unique("product_id", keep="first"))
            try:
                history = read_history(connection, asked, shop.now())
                return (
                    measure_demand(asked, history) if history.days >= lifecycle.LEAST_HISTORY_DAYS else None
                )
            except NotReadyError:
                return None


def start_test(workspace: Workspace, key: str, at: str | None) -> None:
    workspace.progress("Sizing the test from your traffic", 0, None)
    with refreshed(workspace) as connection:
        if registry.get(connection, key).status != "running":
            lifecycle.start(connection, key, datetime.fromisoformat(at) if at else None)


def score_texts(workspace: Workspace, product_id: str, texts: list[str], demo: bool) -> list[dict[str, Any]]:
    from copylift.uplift.scoring import Scorer

    with _shop(workspace, demo) as shop:
        shop.progress("Loading the model", 0, None)
        scorer = Scorer(shop)
        scores = scorer.score(pl.DataFrame({"product_id": product_id, "text": texts}), quiet=True)
        return [
            row | {"phrases": scorer.explain(row["text"], product_id).with_columns(_AMONG_PHRASES).to_dicts()}
            for row in scores.select("text", *SCORES).to_dicts()
        ]


def change_rules(workspace: Workspace, seen: dict[str, Any], new: dict[str, Any]) -> Recheck:
    with workspace.engine.begin() as connection:
        take_turn(connection, "review")
        if (now := read_policy(connection)) == Policy(**new):
            return Recheck()
        unchanged(Policy(**seen), now, "the rules")
        store_policy(connection, Policy(**new), connection.get_execution_options()["actor"])
        return recheck_all(connection, workspace.progress, spread=workspace.spread)


def write(workspace: Workspace, limit: int | None) -> Any:
    """Trains the first writer if there is none."""
    from copylift.writing.drafts_file import write_drafts
    from copylift.writing.training import train_first_writer

    with workspace.engine.connect() as connection:
        has_writer = find_model(connection, "writer") is not None
    if not has_writer:
        train_first_writer(workspace)
    with TemporaryDirectory(prefix="copylift-") as folder:
        return write_drafts(workspace, Path(folder, "drafts.parquet"), limit)


def train_uplift(workspace: Workspace) -> int:
    from copylift.uplift import training

    return training.train_uplift(workspace).model_id


def demo(workspace: Workspace) -> float:
    from copylift.simulation.demo import DemoOptions, run_demo

    return run_demo(workspace.settings, DemoOptions(), workspace.progress).true_lift
