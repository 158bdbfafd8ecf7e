"""What tags, the image and adversarial training each add to MM-GAN.

    python -m benchmarks.short_titles_ablation DATA_FOLDER

The pairs are built from the Myntra images' titles and attributes, and are not titles that people shortened.
A short title is the title's first word, the colour and the article type. The long title is the shop's; for
half of the products its colour is taken out. The tags are the gender, usage and article type.
"""

import re
import sys
import tempfile
import time
import zlib
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from copylift.nets.backbone import FEATURES
from copylift.nets.seq_decoding import Search
from copylift.nets.seq_generator import Design
from copylift.nets.seq_training import Schedule, Trainer
from copylift.nets.seq_vocabulary import Source
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from copylift.writing.metrics import rouge_each
from copylift.writing.titles.examples import Pair
from copylift.writing.titles.training import add_images

PRODUCTS, SEEDS = 2400, 2
STEPS, ADVERSARIAL_STEPS = 320, 25


def build_pairs(data: Path):
    rows = pl.read_parquet(data / "catalog/myntra_images_72x96.parquet").drop_nulls().sample(PRODUCTS, seed=0)
    for number, row in enumerate(rows.iter_rows(named=True)):
        title, colour, kind = row["productDisplayName"], row["baseColour"], row["articleType"]
        if number % 2:
            title = re.sub(rf"(?i) (?:{colour.replace(' ', '|')})\b", "", title)
        tags = f"{row['gender']} {row['usage']} {kind}"
        yield Pair(title, f"{title.split()[0]} {colour} {kind}", tags, kind, row["image"], "file")


def difference(name, after, before):
    """The interval is over test products. The seeds' own differences show how much training varies."""
    gains = 100 * (np.array(after) - np.array(before))
    margin = 1.96 * gains.mean(0).std() / gains.shape[1] ** 0.5
    print(f"{name:36} {gains.mean():+.1f} ± {margin:.1f} (by seed: {np.round(gains.mean(1), 1)})")


def main(data: Path):
    pairs = list(build_pairs(data))
    is_test = [zlib.crc32(pair.short_title.encode()) % 5 == 0 for pair in pairs]
    learnt, tests = ([at for at, test in enumerate(is_test) if test == side] for side in (False, True))
    sources, references = (
        [Source(p.long_title, p.tags) for p in pairs],
        [pairs[at].short_title for at in tests],
    )
    with tempfile.TemporaryDirectory() as scratch, open_workspace(Settings(home=Path(scratch))) as workspace:
        add_images(workspace, pairs, learnt, sources, Path(scratch))
    print(f"{len(learnt):,} training pairs, {len(tests)} test pairs; images {time.process_time():.0f} CPU s")
    scores = {}

    def note(name, trainer, given):
        texts = [own[0] for own in trainer.model.write([given[at] for at in tests], Search(1))]
        scores.setdefault(name, []).append(rouge_each(texts, references)["rougeL_f1"])

    for name in ("title", "title, tags", "title, image", "title, tags, image"):
        given = [
            replace(s, tags=s.tags * ("tags" in name), image=s.image if "image" in name else None)
            for s in sources
        ]
        lessons, began = [(given[at], pairs[at].short_title) for at in learnt], time.process_time()
        design = Design("mm-gan", image=FEATURES * ("image" in name))
        for seed in range(SEEDS):
            trainer = Trainer(lessons, design, Schedule(STEPS, ADVERSARIAL_STEPS, 32, seed))
            trainer.imitate()
            note(name, trainer, given)
            if name in ("title", "title, tags, image"):
                imitating = deepcopy(trainer.model.generator.state_dict())
                for _ in range(ADVERSARIAL_STEPS):  # the control: the same steps without a reward
                    trainer.refine()
                note(f"{name}, control", trainer, given)
                trainer.model.generator.load_state_dict(imitating)
                print(f"the discriminator is right about {trainer.compete():.0%} of texts")
                note(f"{name}, adversarial", trainer, given)
        print(
            f"{name:36} ROUGE-L F1 {100 * np.mean(scores[name]):.1f}; {time.process_time() - began:.0f} CPU s"
        )
    difference("tags add", scores["title, tags"], scores["title"])
    difference("the image adds", scores["title, image"], scores["title"])
    difference("the image adds, after tags", scores["title, tags, image"], scores["title, tags"])
    for name in ("title", "title, tags, image"):
        difference(f"adversarial adds to {name}", scores[f"{name}, adversarial"], scores[f"{name}, control"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
