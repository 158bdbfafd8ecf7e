"""Scoring, checking and writing on a local Ray cluster of two nodes, beside one process, as whole commands.

python -m benchmarks.ray_overhead DATA FOLDER [--steps score check write kill]

The first run trains both models in FOLDER. Processor time includes the cluster's, but not its start.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks.commands import copylift
from benchmarks.ray_nodes import local_nodes
from benchmarks.writer_catalogs import CATALOGS, read_file
from copylift.settings import SMALL_ENCODER

PRODUCTS, SCORED, CHECKED_EACH, WRITTEN = 6000, 4000, 2, 500
SCORED_WITH_A_KILL = 1200
SETTINGS = f'encoder_model = "{SMALL_ENCODER}"\nwriter_examples = 400\n'
STEPS = ("score", "check", "write", "kill")


def prepare(data, folder):
    home = folder / "shop"
    if (folder / "check.csv").exists():
        return home
    copylift(home, "init")
    (home / "settings.toml").write_text(SETTINGS)
    products = read_file(data / CATALOGS["myntra"])[:PRODUCTS]
    rows = pl.DataFrame(
        {**p.attributes, "product_id": p.product_id, "title": p.title, "description": p.description}
        for p in products
    )
    rows.write_csv(folder / "catalog.csv")
    pl.read_csv(data / "experiments" / "upworthy_counts.csv.gz").head(1000).write_csv(folder / "counts.csv")
    copylift(home, "import", "catalog", folder / "catalog.csv")
    copylift(home, "import", "counts", folder / "counts.csv", "--randomized")
    copylift(home, "uplift", "train")
    copylift(home, "writer", "train", COPYLIFT_TRAINING_PROCESSES="2")
    texts = rows.select("product_id", text="description")
    texts.head(SCORED).write_csv(folder / "score.csv")
    texts.head(SCORED_WITH_A_KILL).write_csv(folder / "kill.csv")
    variants = (texts.with_columns(pl.col("text") + " Enjoy it." * more) for more in range(CHECKED_EACH))
    pl.concat(variants).sort("product_id", maintain_order=True).write_csv(folder / "check.csv")
    return home


def measured(home, arguments, nodes=None, **environment):
    """The command's table, its seconds, and its processor seconds."""

    def sample():
        """Ray's workers end with the command, and take their counts with them."""
        for process in nodes.process.children(recursive=True) if nodes else []:
            with suppress(psutil.Error):
                counts[process.pid] = sum(process.cpu_times()[:2])
        return sum(counts.values()) + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    counts, environment = {}, environment | (nodes.environment if nodes else {})
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread:
        out, began, used = Path(scratch, "out.parquet"), time.perf_counter(), sample()
        command = thread.submit(copylift, home, *arguments, "--out", out, **environment)
        while wait([command], 1).not_done:
            sample()
        command.result()
        return pl.read_parquet(out), time.perf_counter() - began, sample() - used


def difference(one, other):
    if one.equals(other):
        return "identical"
    scores = one.select(pl.col(pl.Float64)).columns
    assert one.drop(scores).equals(other.drop(scores))
    return f"ScoreA differs by at most {(one['score_a'] / other['score_a'] - 1).abs().max():.1e} of itself"


def kill_a_worker(nodes, command):
    """While it works on a part."""
    while wait([command], 1).not_done:
        if workers := nodes.busy_workers():
            workers[0].kill()
            return
    raise AssertionError("no worker was killed")


def run(step, home, folder, nodes):
    arguments = {
        "check": ["check", folder / "check.csv"],
        "write": ["write", "--limit", WRITTEN],
        "score": ["uplift", "score", folder / "score.csv"],
        "kill": ["uplift", "score", folder / "kill.csv"],
    }[step]
    seeds = ({"COPYLIFT_SEED": str(int(time.time()) + n)} for n in range(2))  # or old drafts would be kept
    alone, seconds, used = measured(home, arguments, **next(seeds))
    with ThreadPoolExecutor(1) as thread:
        command = thread.submit(measured, home, arguments, nodes, **next(seeds))
        if step == "kill":
            kill_a_worker(nodes, command)
        spread, ray_seconds, ray_used = command.result()
    if step == "write":
        outcome = f"{alone['available'].sum():,} and {spread['available'].sum():,} available"
    else:
        outcome = difference(alone, spread)
    ratios = f"{ray_seconds / seconds:.2f}× ({ray_used / used:.2f}×)"
    print(
        f"{step}, {alone.height:,} rows: one process {seconds:.1f} s ({used:.1f} s of processor), Ray "
        f"{ray_seconds:.1f} s ({ray_used:.1f} s), {ratios}; {outcome}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS)
    options = parser.parse_args()
    home = prepare(options.data, options.folder)
    with local_nodes(2, store_megabytes=600) as nodes:
        for step in options.steps:
            run(step, home, options.folder, nodes)


if __name__ == "__main__":
    main()
