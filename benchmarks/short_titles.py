"""Short titles on PriceRunner, split by cluster: each writer beside the best truncation.

python -m benchmarks.short_titles DATA_FOLDER [--home FOLDER] [mm-gan t5 rules]
"""

import argparse
import resource
import tempfile
import zlib
from pathlib import Path

import polars as pl

from benchmarks.commands import copylift
from copylift.writing.metrics import rouge


def pricerunner(data: Path):
    """Training and test pairs. A tenth of the clusters are for the test."""
    rows = pl.read_csv(data / "catalog/pricerunner_aggregate.csv.gz", infer_schema=False)
    is_test = pl.Series([zlib.crc32(cluster.encode()) % 20 < 2 for cluster in rows[" Cluster ID"]])
    pairs = rows.select(long_title="Product Title", short_title=" Cluster Label")
    return pairs.filter(~is_test), pairs.filter(is_test)


def truncated(pairs, words):
    return [" ".join(title.split()[:words]) for title in pairs["long_title"]]


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def show(name, scores, note=""):
    figures = (
        f"{label} " + "/".join(f"{100 * scores[f'rouge{n}_{part}']:.1f}" for n in "12L")
        for label, part in (("F1", "f1"), ("recall", "recall"))
    )
    print(f"{name:16} ROUGE-1/2/L {', '.join(figures)} {note}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["rules", "mm-gan", "t5"])
    parser.add_argument("--home", type=Path, help="Keep the trained models in this workspace.")
    parser.add_argument("--trained", action="store_true", help="Take the models that are there.")
    arguments = parser.parse_intermixed_args()
    train, test = pricerunner(arguments.data)
    words = max(range(1, 7), key=lambda n: rouge(truncated(test, n), test["short_title"])["rougeL_f1"])
    peer = rouge(truncated(test, words), test["short_title"])
    print(f"{train.height:,} training pairs and {test.height:,} test pairs")
    # Some titles and labels stand under several clusters.
    is_new = test.select(
        ~pl.any_horizontal(pl.col(c).is_in(train[c].implode()) for c in test.columns)
    ).to_series()
    show(f"first {words} words", peer)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        home = arguments.home or folder / "home"
        train.write_csv(folder / "train.csv")
        test.select("long_title").write_csv(folder / "test.csv")
        for name in arguments.models:
            began, note = cpu_seconds(), ""
            if name != "rules" and not arguments.trained:
                report = copylift(home, "titles", "train", folder / "train.csv", "--model", name)
                note = f"trained in {cpu_seconds() - began:.0f} CPU seconds; validation {report['score']:.3f}"
                note += "".join(f"; {key} {value}" for key, value in report.items() if "adversarial" in key)
            copylift(
                home, "titles", "write", folder / "test.csv", "--out", folder / "out.csv", "--model", name
            )
            written = pl.read_csv(folder / "out.csv", infer_schema=False)["short_title"]
            scores = rouge(written, test["short_title"])
            show(name, scores, f"({100 * (scores['rougeL_f1'] - peer['rougeL_f1']):+.1f} points) {note}")
            show(
                "  unseen rows",
                rouge(written.filter(is_new), test["short_title"].filter(is_new)),
                f"({is_new.sum():,})",
            )


if __name__ == "__main__":
    main()
