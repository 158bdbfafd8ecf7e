"""The lift of the top-scored headline in the Upworthy archive, beside the published recipe and LightGBM.

python -m benchmarks.upworthy DATA

Each of the five given folds is scored by a model trained on the other four, through the public commands.
"""

import argparse
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import lightgbm
import polars as pl

from benchmarks.commands import copylift
from copylift.nets.encoder import CachingEncoder
from copylift.nets.pretrained import fetch
from copylift.settings import Settings
from copylift.uplift.counts import as_copy
from copylift.uplift.judging import judge
from copylift.uplift.training import ENCODINGS

RECIPES, FOLDS = ("default", "paper"), range(5)
CLEAR = 2.58
"""Standard errors between two headlines: p < 0.01."""


def by_commands(folder, counts, fold):
    """The fold with each recipe's uplift, and the seconds that the default took to train."""
    home, train, test, out = (
        folder / name.format(fold) for name in ("home{}", "a{}.csv", "b{}.csv", "c{}.csv")
    )
    held_out, seconds = counts.filter(fold=fold), {}
    counts.filter(pl.col("fold") != fold).drop("fold").write_csv(train)
    held_out.select("product_id", "text").write_csv(test)
    copylift(home, "import", "counts", train, "--randomized")
    if fold:  # the encoder is frozen, so what it read for one fold serves the others
        shutil.copytree(folder / "home0" / ENCODINGS.parent, home / ENCODINGS.parent)
    for recipe in RECIPES:
        started = time.perf_counter()
        copylift(home, "uplift", "train", "--recipe", recipe)
        seconds[recipe] = time.perf_counter() - started
        copylift(home, "uplift", "score", test, "--out", out)
        held_out = held_out.with_columns(pl.read_csv(out)["uplift"].alias(recipe))
    return held_out, seconds["default"]


def s_learner(folder, counts):
    """Boosted trees on the same encodings, with a Poisson loss and views as weights."""
    encoder = CachingEncoder(fetch(Settings.model_fields["encoder_model"].default))
    for fold in FOLDS:
        encoder.load(folder / f"home{fold}" / ENCODINGS)
    vectors = encoder.encode(as_copy(counts["text"]).to_list()).astype("float32")
    folds, views, sales = counts["fold", "views", "sales"].to_numpy().T
    scores = sales * 0.0
    for fold in FOLDS:
        known = folds != fold
        trees = lightgbm.LGBMRegressor(objective="poisson", colsample_bytree=0.3, n_jobs=0, verbose=-1)
        trees.fit(vectors[known], (sales / views)[known], sample_weight=views[known])
        scores[~known] = trees.predict(vectors[~known])
    return scores


def clear_winners(scored, score):
    rated = scored.select("product_id", score=score, rpm=pl.col("sales") / pl.col("views"), views="views")
    error = (pl.col("rpm") / pl.col("views") + pl.col("rpm_right") / pl.col("views_right")).sqrt()
    pairs = rated.join(rated, on="product_id").filter(pl.col("rpm") - pl.col("rpm_right") > CLEAR * error)
    return (pairs["score"] > pairs["score_right"]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of evaluation data")
    counts = pl.read_csv(parser.parse_args().data / "experiments" / "upworthy_counts.csv.gz")
    with tempfile.TemporaryDirectory() as scratch:
        first, seconds = by_commands(Path(scratch), counts, 0)
        os.environ["OMP_NUM_THREADS"] = "1"  # the others are not timed, and go side by side
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            others = pool.map(partial(by_commands, Path(scratch), counts), FOLDS[1:])
            scored = pl.concat([first, *(part for part, _ in others)])
        scored = scored.with_columns(lightgbm=s_learner(Path(scratch), scored))

    ours = judge(scored, "default").top_lift
    for name in (*RECIPES, "lightgbm"):
        ranking = judge(scored, name)
        low, high = ranking.top_lift_interval
        folds = ", ".join(f"{judge(scored.filter(fold=fold), name).top_lift:+.1%}" for fold in FOLDS)
        print(
            f"{name:8} lift {ranking.top_lift:+.2%} ({low:+.1%} to {high:+.1%}; folds {folds}), ours is "
            f"{ours / ranking.top_lift:.2f}× that; pairs in order {ranking.pairs_in_order:.2%}, "
            f"clear winners {clear_winners(scored, name):.1%}"
        )
    print(f"The default's first training, with no encodings at hand, took {seconds:.0f} s")


if __name__ == "__main__":
    main()
