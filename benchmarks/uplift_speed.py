"""Scoring distinct texts, beside sentence-transformers' `encode` with the same encoder.

python -m benchmarks.uplift_speed DATA

Ours is the whole of `Scorer.score`, and the peer only encodes. The ranking is compared with that from
sentence-transformers' own float32 states at the layer that the model reads.
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl
from scipy.stats import spearmanr
from sentence_transformers import SentenceTransformer

from copylift.nets.pretrained import fetch
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from copylift.uplift.counts import as_copy, import_counts, open_counts
from copylift.uplift.model import UpliftModel
from copylift.uplift.scoring import Scorer
from copylift.uplift.training import train_uplift

TAUGHT, HEADLINES, DESCRIPTIONS = 1000, 500, 200


class PeerEncoder:
    def __init__(self, folder, layers):
        self.model = SentenceTransformer(str(folder), config_kwargs={"num_hidden_layers": layers})

    def encode(self, texts, progress=None):
        return self.model.encode(list(texts), normalize_embeddings=True)


def seconds(work, texts):
    work(texts[:8])
    started = time.perf_counter()
    result = work(texts)
    return time.perf_counter() - started, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of evaluation data")
    data = parser.parse_args().data
    counts = pl.read_csv(data / "experiments" / "upworthy_counts.csv.gz")
    catalog = pl.read_csv(data / "catalog" / "myntra_catalog.csv.gz")
    samples = {
        "headlines": counts["text"].unique(maintain_order=True).tail(HEADLINES),
        "descriptions": catalog["Description"].unique(maintain_order=True).head(DESCRIPTIONS),
    }
    with tempfile.TemporaryDirectory() as home, open_workspace(Settings(home=home)) as workspace:
        counts.head(TAUGHT).write_csv(Path(home, "counts.csv"))
        import_counts(workspace, open_counts(Path(home, "counts.csv")), randomized=True)
        model = train_uplift(workspace, checked=False)
        scorer, folder = Scorer(workspace), fetch(workspace.settings.encoder_model)
        peer = SentenceTransformer(str(folder))
        cut = PeerEncoder(folder, peer[0].auto_model.config.num_hidden_layers // 2)
        exact = UpliftModel.load(model.path(workspace), cut, "default")

        for name, texts in samples.items():
            rows = as_copy(texts).to_frame("text")
            ours, scores = seconds(scorer.score, rows)
            theirs, _ = seconds(peer.encode, rows["text"].to_list())
            theirs_cut, reference = seconds(exact.score, rows)
            print(
                f"{len(rows)} {name}: ours {len(rows) / ours:.0f} a second, encode {len(rows) / theirs:.0f} "
                f"({theirs / ours:.1f}×), encode at our depth {len(rows) / theirs_cut:.0f} "
                f"({theirs_cut / ours:.1f}×); rank correlation "
                f"{spearmanr(scores['uplift'], reference['uplift']).statistic:.4f}"
            )


if __name__ == "__main__":
    main()
