"""How fast short titles are written, beside the same model one title at a time, and in how much memory.

    python -m benchmarks.short_titles_speed DATA_FOLDER --home WORKSPACE
    python -m benchmarks.short_titles_speed DATA_FOLDER --stream ROWS...

The workspace holds an MM-GAN, as `benchmarks.short_titles --home` leaves it. Without one, an MM-GAN a fifth
as wide is trained briefly.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.short_titles import pricerunner
from copylift.nets.seq_generator import Design
from copylift.nets.seq_training import Schedule, train
from copylift.nets.seq_vocabulary import Source
from copylift.settings import Settings
from copylift.store.models import drafting
from copylift.store.workspace import open_workspace
from copylift.writing.choosing import keep_writer
from copylift.writing.titles.file import write_file
from copylift.writing.titles.writer import TitleWriter

SINGLY = 500


def small_model(data, home):
    pairs = [(Source(long), short) for long, short in pricerunner(data)[0].sample(4000, seed=0).rows()]
    with open_workspace(Settings(home=home)) as workspace, drafting(workspace) as folder:
        train(pairs, Design("mm-gan", embedding=20, hidden=32), Schedule(200, 0, batch=32))[0].save(folder)
        report = {"model": "mm-gan", "tags": False, "chinese": False}
        keep_writer(workspace, "titles", folder, report, [(None, "file", "")], pl.DataFrame())
    return home


def rate(count, work):
    began = time.perf_counter()
    result = work()
    return count / (time.perf_counter() - began), result


def compare(titles, home, folder):
    titles.write_csv(folder / "in.csv")
    sources = list(map(Source, titles["long_title"]))
    with open_workspace(Settings(home=home)) as workspace:
        writer = TitleWriter(workspace, "mm-gan")
        writer.write(sources[:300])
        singly, alone = rate(SINGLY, lambda: [writer.write([source])[0] for source in sources[:SINGLY]])
        batched, together = rate(len(sources), lambda: writer.write(sources))
        whole, _ = rate(
            len(sources), lambda: write_file(workspace, folder / "in.csv", folder / "out.csv", "mm-gan")
        )
    same = sum(one == other for one, other in zip(alone, together, strict=False))
    print(f"one at a time {singly:,.0f} titles/s")
    print(f"in batches {batched:,.0f} titles/s, {batched / singly:.1f}×; {same} of {SINGLY} the same")
    print(f"file to file, with the rules checked, {whole:,.0f} titles/s, {whole / singly:.1f}×")


def stream(titles, rows, home, folder):
    """Each title gets a model number of its own, so that no two rows are alike."""
    numbered = pl.col("long_title").str.replace(" ", pl.format(" x{} ", pl.int_range(pl.len())))
    titles.sample(rows, with_replacement=True, seed=0).select(numbered).write_csv(folder / "in.csv")
    command = [sys.executable, "-m", "copylift_services", "titles", "write", "in.csv", "--out", "out.csv"]
    command += ["--model", "mm-gan"]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | {"COPYLIFT_HOME": str(home)})
    used = os.wait4(process.pid, 0)[2]
    written = (
        pl.scan_csv(folder / "out.csv", infer_schema=False).select(pl.count("short_title")).collect().item()
    )
    seconds = used.ru_utime + used.ru_stime
    print(
        f"{written:,} of {rows:,} titles in {seconds:.0f} CPU seconds, peak {used.ru_maxrss / 1024:,.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--stream", type=int, nargs="+", help="Run the command on files of so many rows.")
    arguments = parser.parse_args()
    titles = pl.concat(pricerunner(arguments.data)).select("long_title").sample(20_000, seed=0, shuffle=True)
    with tempfile.TemporaryDirectory() as scratch:
        home = (arguments.home or small_model(arguments.data, Path(scratch, "home"))).resolve()
        for rows in arguments.stream or ():
            stream(titles, rows, home, Path(scratch))
        if not arguments.stream:
            compare(titles, home, Path(scratch))


if __name__ == "__main__":
    main()
