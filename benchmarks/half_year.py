"""Half a simulated year through the real worker, with what goes wrong in real shops."""

import argparse
import json
import math
import tempfile
import threading
import time
from collections import Counter
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.worker_rig import NIGHTLY, Rig, megabytes, wait_for
from copylift.catalog.copy import PASSED_UNDECIDED, read_copy
from copylift.catalog.importing import load_catalog
from copylift.catalog.ledger import enter_for_all
from copylift.catalog.products import read_products
from copylift.experiments import registry
from copylift.experiments.readout import read_out
from copylift.jobs.notices import read_notices
from copylift.jobs.queue import enqueue
from copylift.loop import control
from copylift.loop.deciding import HOLDOUT
from copylift.loop.history import read_rounds, read_status
from copylift.loop.standing import read_standing
from copylift.serving.storefront import Storefront
from copylift.settings import SMALL_ENCODER, Settings
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import DAY, OPENING, Shop
from copylift.store.workspace import open_workspace

PRODUCTS, NEW_EACH_FORTNIGHT, MOST_VISITS = 200, 4, 24_000
LATE, LATEST_DAYS, REPEATED = 0.05, 3, 0.03
LOST_DAYS, HELD_DAYS = range(70, 72), range(72, 75)
"""An outage of five days. The events of its last three arrive when it is over."""
HARMFUL_TEST, ORDERS_LOST = 3, 0.3
PEOPLE_TAKE_DAYS = 2
SETTINGS = NIGHTLY | {
    "encoder_model": SMALL_ENCODER,
    "writer_examples": 520,
    "explore_share": 1.0,
    "explore_period_days": 7,
    "explore_views_per_text": 350,
    "test_visitors": 150_000,
    "test_window_days": 3,
    "models_kept": 2,
}


def visiting(day):
    return (0.8 + 0.12 * math.sin(2 * math.pi * day / 150)) * (1.08 if day % 7 >= 5 else 0.95)


def buying(day):
    return 0.85 + 0.15 * math.cos(2 * math.pi * day / 120)


class Seasons:
    """The frozen shop's trade, thinned by the season, and delivered late, twice or never."""

    def __init__(self, rig, seed):
        self.rig, self.seed, self.chance = rig, seed, np.random.default_rng(seed)
        self.catalog = generate_catalog(PRODUCTS + 14 * NEW_EACH_FORTNIGHT)
        self.harmful = None
        self.undelivered, self.held_out = [], []
        self.views = self.orders = 0

    def stock(self, day):
        on_sale = self.catalog.head(PRODUCTS + day // 14 * NEW_EACH_FORTNIGHT)
        load_catalog(self.rig.workspace, on_sale, "simulated shop")
        self.shop = Shop(self.rig.read(read_products), self.seed)
        self.first_rpm = self.shop.true_rpm(on_sale.select("product_id", text="description"))

    def true_lift(self):
        return self.shop.true_rpm(self.rig.read(read_copy)) / self.first_rpm - 1

    def draws(self, frame):
        return pl.Series(self.chance.random(frame.height))

    def trade(self, day):
        events = self.shop.trade(Storefront(self.rig.workspace).choose, range(day, day + 1), MOST_VISITS)
        events = events.filter(pl.col("visitor_id").hash(day) % 1000 < 1000 * visiting(day))
        put_off = events.filter(experiment=self.harmful or "", arm="challenger")["event_id"].implode()
        kept = buying(day) * pl.when(pl.col("order_id").is_in(put_off)).then(1 - ORDERS_LOST).otherwise(1)
        events = events.filter((pl.col("type") == "view") | (self.draws(events) < kept))
        if day in LOST_DAYS:
            return
        seen = events.filter(experiment=HOLDOUT).select("visitor_id", "timestamp")
        usual = buying(day) * self.first_rpm
        self.held_out.append(seen.with_columns(first=usual, live=usual * (1 + self.true_lift())))
        delay = (self.draws(events) < LATE) * (1 + self.draws(events) * LATEST_DAYS).floor()
        due = (pl.col("timestamp") - OPENING).dt.total_days() + 1 + delay
        events = events.with_columns(due=due, is_repeat=False)
        repeats = events.filter(self.draws(events) < REPEATED).with_columns(pl.col("due") + 1, is_repeat=True)
        self.undelivered += [events, repeats]

    def deliver(self, day):
        if not self.undelivered or day - 1 in (*LOST_DAYS, *HELD_DAYS):
            return
        waiting = pl.concat(self.undelivered)
        due, self.undelivered = waiting.filter(pl.col("due") <= day), [waiting.filter(pl.col("due") > day)]
        self.views += due.filter(type="view", is_repeat=False).height
        self.orders += due.filter(type="order", is_repeat=False).height
        self.rig.deliver(due.drop("due", "is_repeat"), f"{day:03}")

    def true_cumulative_lift(self, holdout):
        """Over just the views that the holdout's latest look counts."""
        first_seen = pl.col("timestamp").min().over("visitor_id")
        counted = pl.concat(self.held_out).filter(
            first_seen.dt.date() <= holdout.looks[-1].day,
            pl.col("timestamp") < first_seen + timedelta(days=holdout.window_days),
        )
        return counted["live"].sum() / counted["first"].sum() - 1


class People:
    """They approve whatever they are asked to, after some days."""

    def __init__(self, rig):
        self.rig, self.asked_on = rig, None

    def act(self, day, standing):
        if not (standing.needs_approval or standing.step in ("review", "confirm")):
            self.asked_on = None
            return
        self.asked_on = day if self.asked_on is None else self.asked_on
        if day - self.asked_on >= PEOPLE_TAKE_DAYS:
            if standing.needs_approval:
                control.approve(self.rig.workspace)
            else:
                self.rig.read(enter_for_all, PASSED_UNDECIDED, "approved", "bulk", "simulated reviewer")


def webhook(received):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def idle_megabytes(worker):
    wait_for(lambda: len(psutil.Process(worker.pid).children()) <= 1)  # multiprocessing's own helper stays
    return megabytes(worker)


def live_through(rig, seasons, days):
    worker, people, memory, paused = rig.start_worker(), People(rig), {}, []
    seasons.stock(0)
    rig.read(enqueue, "advance", {"begin": True}, requested_by="simulated manager")
    for day in range(days + 1):
        seasons.deliver(day)
        rig.night(day)
        standing = rig.read(read_standing, rig.clock())
        assert standing.outcome or standing.waiting_for, f"day {day}: the round does not say why it waits"
        print(f"day {day:3}, round {standing.round}: {standing.outcome or standing.waiting_for}", flush=True)
        paused += [day] if standing.pauses else []
        people.act(day, standing)
        tests = [test.key for test in rig.read(registry.find) if test.plan.tests_copy]
        seasons.harmful = tests[HARMFUL_TEST - 1] if len(tests) >= HARMFUL_TEST else None
        if day % 14 == 0:
            seasons.stock(day)
        if day % 30 == 1 or day == days:
            memory[day] = idle_megabytes(worker)
        if day < days:
            seasons.trade(day)
    return memory, paused


def report(rig, seasons, memory, paused, received):
    print()
    for past in (rounds := read_rounds(rig.workspace)):
        print(f"Round {past.round}: {past.outcome or 'open'}.", past.verdict or "", *past.failed_checks)
    notices, held = rig.read(read_notices, 1000), read_status(rig.workspace)
    holdout = read_out(rig.workspace, HOLDOUT, rig.clock())
    truth, (low, high) = seasons.true_cumulative_lift(holdout), holdout.results[0].lift_interval
    harmful = rig.read(registry.get, seasons.harmful)
    ran = ((harmful.stopped_at or rig.clock()) - harmful.started_at) / DAY
    by_harm = any(entry.action == "harm" for entry in rig.read(registry.read_log, harmful.key))
    why = "for harm" if by_harm else "as futile"
    last = read_out(rig.workspace, harmful.key)
    is_cut_short = harmful.status == "discarded" and last.visitors < last.planned_visitors
    jobs = dict(rig.rows("SELECT state, count(*) FROM jobs GROUP BY 1"))
    print(f"Jobs: {jobs}. Notices: {dict(Counter(one.topic for one in notices))}.")
    print(
        "Models kept and pruned:",
        rig.rows("SELECT count(*) - count(pruned_at), count(pruned_at) FROM models"),
    )
    print(f"True lift of the final copy: {seasons.true_lift():+.1%}.")
    sizes = ", ".join(f"{size:.0f} MB on day {day}" for day, size in memory.items())
    checks = {
        f"{(ended := sum(bool(past.verdict) for past in rounds))} rounds ended with a verdict": ended >= 4,
        f"learning was paused on days {paused}": bool(paused)
        and all(LOST_DAYS[0] < day < 90 for day in paused),
        f"{harmful.key} was stopped after {ran:.0f} days, {why}": is_cut_short,
        f"holdout {holdout.results[0].lift:+.1%} ({low:+.1%} to {high:+.1%}), true {truth:+.1%}": (
            low < truth < high
        ),
        f"{held.views:,} of {seasons.views:,} views, {held.orders:,} of {seasons.orders:,} orders": (
            (held.views, held.orders) == (seasons.views, seasons.orders)
        ),
        f"{len(received)} of {len(notices)} notices reached the webhook": len(received) == len(notices),
        f"idle worker: {sizes}": max(memory.values()) < min(200, 1.05 * min(memory.values())),
    }
    for claim, holds in checks.items():
        print("ok  " if holds else "FAIL", claim)
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--days", type=int, default=183)
    parser.add_argument("--home", type=Path, help="an empty folder in which to keep the workspace")
    options, received, began = parser.parse_args(), [], time.monotonic()
    address = f"json://127.0.0.1:{webhook(received).server_port}"
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch)
        settings = Settings(
            home=home, database_url=None, seed=options.seed, notify_urls=[address], **SETTINGS
        )
        with open_workspace(settings) as workspace, Rig(workspace) as rig:
            seasons = Seasons(rig, options.seed)
            passed = report(rig, seasons, *live_through(rig, seasons, options.days), received)
    print(f"It took {(time.monotonic() - began) / 60:.0f} minutes.")
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
