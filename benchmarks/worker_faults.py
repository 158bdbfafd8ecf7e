"""A round under two workers that are killed in every step, and a round whose disk fills up.

The full disk is a small tmpfs, so that part needs the right to mount one.
"""

import argparse
import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random

import psutil
import sqlalchemy as sa

from benchmarks.worker_rig import NIGHTLY, Rig, wait_for
from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.importing import load_catalog
from copylift.catalog.products import read_products
from copylift.experiments import registry
from copylift.experiments.readout import read_out
from copylift.jobs.notices import read_notices
from copylift.jobs.queue import enqueue, read_jobs, retry
from copylift.loop.deciding import set_automatic_shipping
from copylift.loop.history import read_status
from copylift.loop.round import read_texts
from copylift.loop.runner import STEPS
from copylift.loop.standing import read_standing
from copylift.serving.storefront import Storefront
from copylift.settings import SMALL_ENCODER, Settings
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import Shop
from copylift.store.workspace import open_workspace

PRODUCTS, VISITS = 150, 40_000
SETTINGS = NIGHTLY | {
    "database_url": None,
    "encoder_model": SMALL_ENCODER,
    "writer_examples": 260,
    "explore_share": 1.0,
    "explore_period_days": 3,
    "explore_views_per_text": 450,
    "test_visitors": 100_000,
    "test_window_days": 1,
    "schedule_backup": "off",
}
BLOCKED = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'round_steps'::regclass"


def stock(rig, products):
    load_catalog(rig.workspace, generate_catalog(products), "simulated shop")
    rig.read(set_automatic_approval, True, "benchmark")
    rig.read(set_automatic_shipping, True, "benchmark")
    rig.read(enqueue, "advance", {"begin": True}, requested_by="benchmark")


class Killer:
    """Holds each step just before it commits, when a kill undoes the most, and kills its worker there.

    It also kills workers that load a file, refresh, take a look, or fine-tune.
    """

    def __init__(self, rig):
        self.rig, self.killed, self.chance = rig, [], Random(0)
        self.gate = rig.workspace.engine.connect()
        self.close_gate()

    def close_gate(self):
        self.gate.execute(sa.text("LOCK round_steps IN SHARE MODE"))

    def kill(self, where, kind="advance"):
        """The other worker, which has been running beside it, takes over."""
        entries = (
            json.loads(line) for line in reversed(self.rig.log.read_text().splitlines()) if line[:1] == "{"
        )
        lane = next(entry["pid"] for entry in entries if entry.get("kind") == kind)
        for worker in list(self.rig.workers):
            if lane in (child.pid for child in psutil.Process(worker.pid).children()):
                self.killed.append(where)
                self.rig.kill(worker)

    def restart(self):
        while len(self.rig.workers) < 2:
            self.rig.start_worker()

    def is_idle(self):
        rig = self.rig
        is_blocked = rig.rows(BLOCKED)
        step = rig.read(read_standing, rig.clock()).step or "the first training"
        if is_blocked:
            if step not in self.killed:
                self.kill(step)
            self.gate.rollback()
            self.close_gate()  # it queues behind the step that was waiting, so just that one passes
        for job in rig.read(read_jobs, "running"):
            is_tuning = job.task and "tun" in job.task.lower() and job.total and job.done > job.total / 2
            if is_tuning and (where := f"fine-tuning in {step}") not in self.killed:
                self.kill(where)
            is_spared = job.attempts > 1 or self.killed.count(job.kind) >= 2 or self.chance.random() > 0.05
            if job.kind in ("pull_file", "refresh", "watch") and not is_spared:
                self.kill(job.kind, job.kind)
        self.restart()
        return rig.is_idle()


def under_kills(home):
    with open_workspace(Settings(home=home, **SETTINGS)) as workspace, Rig(workspace) as rig:
        stock(rig, PRODUCTS)
        shop, killer, views, orders = Shop(rig.read(read_products), 0), Killer(rig), 0, 0
        killer.restart()
        for day in range(30):
            rig.night(day, killer.is_idle)
            print(f"day {day}: killed in {', '.join(killer.killed)}", flush=True)
            if outcome := rig.read(read_standing, rig.clock()).outcome:
                break
            events = shop.trade(Storefront(workspace).choose, range(day, day + 1), VISITS)
            views, orders = (
                views + events.filter(type="view").height,
                orders + events.filter(type="order").height,
            )
            rig.deliver(events, f"{day:02}")
        killer.gate.close()

        held, drafts = read_status(workspace), rig.read(read_texts, 1, "draft")
        steps = [step for (step,) in rig.rows("SELECT step FROM round_steps ORDER BY created_at")]
        models = [name for (name,) in rig.rows("SELECT made_for FROM models ORDER BY model_id")]
        ((written,),) = rig.rows("SELECT (record->>'texts')::int FROM round_steps WHERE step = 'check'")
        test, looks = rig.read(registry.get, "round-1"), len(read_out(workspace, "round-1").looks)
        planned = (test.stopped_at - test.started_at).days - test.plan.window_days
        actions = [
            action for (action,) in rig.rows("SELECT action FROM experiment_log WHERE action = 'ship'")
        ]
        return {
            f"killed {len(killer.killed)} times, in every step": {*STEPS, "fine-tuning in the first training"}
            <= set(killer.killed),
            f"each step is recorded once, and the round was {outcome}": steps == list(STEPS),
            f"models, each trained once: {models}": len(models) == len(set(models)),
            f"{drafts.height} drafts for {drafts['product_id'].n_unique()} products": (
                drafts.height == written and drafts["product_id"].n_unique() == PRODUCTS
            ),
            f"{held.views:,} of {views:,} views, {held.orders:,} of {orders:,} orders": (
                (held.views, held.orders) == (views, orders)
            ),
            f"{looks} looks of {planned} planned so far, and {len(actions)} ship": (
                0 < looks <= planned and len(actions) == (outcome == "shipped")
            ),
            "no job raised an error, as a repeated step would": not rig.rows(
                "SELECT 1 FROM jobs WHERE failures > 0"
            ),
        }


@contextmanager
def mounted(folder, size):
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder], check=True)
    try:
        yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def with_full_models_disk(home):
    settings = Settings(home=home, **SETTINGS | {"writer_examples": 24, "schedule_advance": "off"})
    with (
        mounted(home / "models", "30m") as resize,
        open_workspace(settings) as workspace,
        Rig(workspace) as rig,
    ):
        stock(rig, 12)
        before = read_status(workspace)
        rig.start_worker()
        for hours in range(0, 10, 2):
            rig.set_clock(0, 60 * hours)
            wait_for(rig.is_idle)
        (job,), left = rig.read(read_jobs, kind="advance"), list((home / "models").iterdir())
        checks = {
            f"the job failed after {job.attempts} attempts: {job.error}": job.state == "failed"
            and "disk is full" in job.error,
            "people were told": [notice.topic for notice in rig.read(read_notices)] == ["failure"],
            "no model, round or partial file is left": (read_status(workspace), left) == (before, []),
        }
        resize("2g")
        rig.read(retry, job.job_id)
        wait_for(rig.is_idle)
        return checks | {"with room, the round goes on": read_status(workspace).next_step == "gather"}


def with_full_database_disk(home):
    settings = Settings(home=home, **SETTINGS | {"schedule_advance": "off"})
    with (
        mounted(home / "postgres", "130m") as resize,
        open_workspace(settings) as workspace,
        Rig(workspace) as rig,
    ):
        load_catalog(workspace, generate_catalog(20), "simulated shop")
        shop, choose = Shop(rig.read(read_products), 0), Storefront(workspace).choose
        first, second = (
            shop.trade(choose, range(day, day + 1), size) for day, size in ((0, 2000), (1, 400_000))
        )
        worker = rig.start_worker()
        rig.deliver(first, "first")
        rig.night(1)
        rig.deliver(second, "second")
        rig.set_clock(2, 1)
        wait_for(lambda: '"level": "error"' in rig.log.read_text())
        time.sleep(10)
        resize("2g")
        for hours in range(1, 10, 2):
            rig.set_clock(2, 60 * hours)
            wait_for(rig.is_idle)
        (job, _), views = (
            rig.read(read_jobs, kind="pull_file"),
            sum(len(e.filter(type="view")) for e in (first, second)),
        )
        return {
            f"the load failed, and passed at attempt {job.attempts}": job.attempts > 1
            and job.state == "done",
            "the worker lived through it": worker.poll() is None,
            f"{read_status(workspace).views:,} of {views:,} views": read_status(workspace).views == views,
        }


TRIALS = {
    "kills": under_kills,
    "models-disk": with_full_models_disk,
    "database-disk": with_full_database_disk,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TRIALS, action="append")
    passed = True
    for name in parser.parse_args().only or TRIALS:
        with tempfile.TemporaryDirectory() as home:
            for claim, holds in TRIALS[name](Path(home)).items():
                print("ok  " if holds else "FAIL", f"{name}: {claim}", flush=True)
                passed &= holds
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
