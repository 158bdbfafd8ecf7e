"""Fine-tuning t5-small in two processes, beside one that has the same cores.

python -m benchmarks.writer_processes DATA

Each is timed as a new process, with its imports, loading and saving.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.writer_catalogs import CATALOGS, read_file
from copylift.nets.pretrained import fetch
from copylift.nets.t5_examples import Job
from copylift.writing.training import FIRST_RATE

HELD_OUT = 64


def tune(job, processes):
    from copylift.nets.t5_training import fine_tune

    with tempfile.TemporaryDirectory() as out:
        return fine_tune(job, Path(out), processes=processes)


def clocks():
    return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])


def main():
    from benchmarks.writer_models import briefs_of, examples_of

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--examples", type=int, default=320)
    options = parser.parse_args()
    chance = Random(0)
    briefs = briefs_of(chance.sample(read_file(options.data / CATALOGS["flipkart"]), 500))
    held_out = examples_of(briefs[:HELD_OUT], HELD_OUT, chance)
    examples = examples_of(briefs[HELD_OUT:], options.examples, chance)
    job, times = Job(fetch("google-t5/t5-small"), examples, held_out, FIRST_RATE), []
    for processes in (1, 2):
        began = clocks()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            tuned = fresh.submit(tune, job, processes).result()
        times.append(clocks() - began)
        print(f"{processes}: held-out loss {tuned.held_out_loss:.4f} after {tuned.steps} steps", end="; ")
        print("{:.1f} s ({:.1f} s of processor)".format(*times[-1]))
    print("two take {:.2f}× as long ({:.2f}×)".format(*times[1] / times[0]))


if __name__ == "__main__":
    main()
