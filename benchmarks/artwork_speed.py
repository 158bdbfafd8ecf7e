"""Images a second in SF-GAN-V2's training: the plain step, then each saving in turn.

On a GPU this is the published 256-pixel model, and on a CPU the 32-pixel one, unless --size says.
"""

import argparse
import time
from statistics import median

import torch
from torch.nn import functional

from copylift.nets.processes import start_accelerator
from copylift.nets.sfgan_sentences import LENGTH
from copylift.nets.sfgan_shape import SENTENCE, WIDTHS, Shape
from copylift.nets.sfgan_step import TUNED, Rivals, Tuning
from copylift.nets.sfgan_training import BATCH

AUGMENTED = 0.2
STAGES = {
    "plain: float32, a penalty at every step": Tuning(False, False, 1),
    "the penalty at every eighth step": Tuning(False, False, 8),
    "channels last": Tuning(False, True, 8),
    "bfloat16 (the default)": TUNED,
}


class Run:
    def __init__(self, shape, tuning, batch):
        self.rivals = Rivals(shape, start_accelerator(), 0, tuning)
        self.chance = torch.Generator().manual_seed(0)
        images = torch.randint(256, (batch, shape.size, shape.size, 3), dtype=torch.uint8)
        self.batch = images.permute(0, 3, 1, 2), LENGTH * functional.normalize(torch.randn(batch, SENTENCE))
        self.seconds(2)

    def seconds(self, steps=TUNED.penalty_every):
        """For one step, over a whole cycle of the penalty."""
        start = time.perf_counter()
        for _ in range(steps):
            self.rivals.augmented = AUGMENTED
            self.rivals.step(*self.batch, self.chance)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps


def print_profile(run):
    with torch.profiler.profile() as profile:
        run.seconds()
    kind = "self_device_time_total" if torch.cuda.is_available() else "self_cpu_time_total"
    spent = sorted(((getattr(event, kind), event.key) for event in profile.key_averages()), reverse=True)
    total = sum(own for own, _ in spent)
    print("    " + ", ".join(f"{name.removeprefix('aten::')} {own / total:.0%}" for own, name in spent[:6]))


def main():
    gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, choices=WIDTHS, default=256 if gpu else 32)
    parser.add_argument("--batch", type=int, default=BATCH)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--profile", action="store_true", help="Show where the first and the last spend time."
    )
    options = parser.parse_args()
    shape = Shape(options.size, WIDTHS[options.size])
    print(torch.cuda.get_device_name() if gpu else f"{torch.get_num_threads()} CPU threads", shape)
    runs = [Run(shape, tuning, options.batch) for tuning in STAGES.values()]
    rounds = [[run.seconds() for run in runs] for _ in range(options.rounds)]  # in turn, to share any drift
    rates = [options.batch / median(seconds) for seconds in zip(*rounds, strict=True)]
    for name, run, rate in zip(STAGES, runs, rates, strict=True):
        print(f"{rate:8.1f} images/s {rate / rates[0]:5.2f}x  {name}")
        if options.profile and run in (runs[0], runs[-1]):
            print_profile(run)


if __name__ == "__main__":
    main()
