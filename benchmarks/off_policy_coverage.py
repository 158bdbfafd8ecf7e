"""How often the off-policy interval covers the simulated truth.

Each seed plays two rounds. The selection and the probabilities of each round then meet many new sets of
held-out shoppers.
"""

import argparse

import polars as pl
from scipy.stats import binomtest

from benchmarks.rounds import PERIODS, TEXT, Default, play, traded
from copylift.loop.exploring import HELD_OUT
from copylift.uplift.gate import value_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--visits-a-day", type=int, default=15_000)
    options = parser.parse_args()
    covered, errors = [], []
    for seed in range(201, 201 + options.seeds):
        method = Default()
        for _, (shop, live, selected, slots) in play(method, seed, options.visits_a_day, rounds=2):
            truth = shop.true_rpm(selected) / shop.true_rpm(live) - 1
            expected = method.estimates(slots[TEXT].unique()).select("copy_id", rpm="score_a")
            periods = slots.join(expected, on="copy_id").partition_by("exploration_period")
            for draw in range(options.draws):
                start, visits = 100 + 7 * draw, round(options.visits_a_day * HELD_OUT)
                spans = [range(start + days.start, start + days.stop) for days in PERIODS]
                again = [
                    (own.with_columns(exploration_period=d.start), d)
                    for own, d in zip(periods, spans, strict=True)
                ]
                seen = pl.concat(traded(shop, own[*TEXT, "probability"], days, visits) for own, days in again)
                value = value_of(selected, live, pl.concat(own for own, _ in again), seen)
                covered.append(value.interval[0] <= truth <= value.interval[1])
                errors.append((1 + value.lift) / (1 + truth))
    low, high = binomtest(sum(covered), len(covered)).proportion_ci()
    print(f"Simulated: {sum(covered) / len(covered):.1%} of {len(covered)} covered ({low:.1%} to {high:.1%})")
    print(f"median error of the estimate {pl.Series(errors).median() - 1:+.1%}")


if __name__ == "__main__":
    main()
