"""Scoring, checking and writing on a local Ray cluster of two nodes, beside one process, as whole commands.

python -m benchmarks.ray_overhead DATA FOLDER [--steps score check write kill]

The first run trains both models in FOLDER. Processor time includes the cluster's, but not its start.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks.commands import copylift
from benchmarks.ray_nodes import two_nodes
from benchmarks.writer_catalogs import CATALOGS, read_file
from copylift.settings import SMALL_ENCODER

PRODUCTS, SCORED, CHECKED_EACH, WRITTEN = 6000, 4000, 4, 500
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
    variants = (texts.with_columns(pl.col("text") + " Enjoy it." * more) for more in range(CHECKED_EACH))
    pl.concat(variants).sort("product_id", maintain_order=True).write_csv(folder / "check.csv")
    return home


def processor_seconds(nodes):
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = children.ru_utime + children.ru_stime
    for process in nodes.process.children(recursive=True) if nodes else []:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measured(home, arguments, nodes=None, **environment):
    """The command's table, its seconds, and its processor seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        out, began, used = Path(scratch, "out.parquet"), time.perf_counter(), processor_seconds(nodes)
        copylift(home, *arguments, "--out", out, **(nodes.environment if nodes else {}), **environment)
        return pl.read_parquet(out), time.perf_counter() - began, processor_seconds(nodes) - used


def difference(one, other):
    if one.equals(other):
        return "identical"
    scores = one.select(pl.col(pl.Float64)).columns
    assert one.drop(scores).equals(other.drop(scores))
    return f"ScoreA differs by at most {(one['score_a'] / other['score_a'] - 1).abs().max():.1e} of itself"


def kill_a_worker(nodes, command):
    """In the middle of a part, once it has loaded the model."""
    while not command.done():
        for worker in nodes.busy_workers():
            with suppress(psutil.Error):
                if any("safetensors (deleted)" in area.path for area in worker.memory_maps()):
                    worker.kill()
                    return
        time.sleep(0.2)
    raise AssertionError("no worker was killed")


def run(step, home, folder, nodes):
    arguments = {
        "check": ["check", folder / "check.csv"],
        "write": ["write", "--limit", WRITTEN],
    }.get(step, ["uplift", "score", folder / "score.csv"])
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
    with two_nodes(store_megabytes=600) as nodes:
        for step in options.steps:
            run(step, home, options.folder, nodes)


if __name__ == "__main__":
    main()
