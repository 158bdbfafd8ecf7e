"""What a random sample, drawn without replacement, proves about its batch."""

from bisect import bisect_left

from scipy.stats import hypergeom

CONFIDENCE = 0.95


def least_good_share(batch: int, drawn: int, faults: int) -> float:
    """The exact one-sided lower bound on the share of the batch that is without fault."""
    possible = range(faults, batch - (drawn - faults) + 1)
    ruled_out = bisect_left(
        possible, True, key=lambda bad: hypergeom.cdf(faults, batch, bad, drawn) <= 1 - CONFIDENCE
    )
    return (batch - possible[ruled_out - 1]) / batch


def smallest_sample(batch: int, threshold: float, faults: int) -> int:
    """The fewest to draw for the bound to reach the threshold despite some faults; the batch if none will."""
    sizes = range(faults + 1, batch)
    enough = bisect_left(sizes, True, key=lambda drawn: least_good_share(batch, drawn, faults) >= threshold)
    return sizes[enough] if enough < len(sizes) else batch
