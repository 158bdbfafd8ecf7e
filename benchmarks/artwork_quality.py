"""SF-GAN on Myntra's photographs, judged on products that it has not seen.

A fifth of the titles are held out. Each run is SIZE:VERSION:STEPS. With --home, a model that is there
already is judged without training again.
"""

import argparse
import re
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import polars as pl
import torch
from PIL import Image, ImageOps
from torch import nn
from torch.nn import functional

from copylift.artwork.drawing import Studio
from copylift.artwork.judging import judge_artwork
from copylift.artwork.screening import NEAR, nearness, screen, thumbnails
from copylift.artwork.sheets import save_sheet
from copylift.artwork.training import train_artwork
from copylift.files.images import decode_image
from copylift.nets.sfgan_artist import as_tensor
from copylift.settings import Settings
from copylift.store.models import read_models
from copylift.store.workspace import open_workspace

RUNS = ["32:2:1500", "32:1:1500"]
LABELS = ("subCategory", "baseColour")
TITLES_A_GROUP = 15
PROMPTS = [
    "{}",
    "{} t-shirt",
    "{} shoes",
    "{} handbag",
    "A soft {} shirt, cut to keep you cool all summer long.",
]
SHOWN = [
    "Men Red Polo T-shirt",
    "Women Blue Kurta",
    "Brown leather handbag",
    "White sports shoes",
    "Black dial watch",
    "Stay warm all winter in this soft green sweater, knitted to last.",
]


def split(data):
    """Products that share a title or a photograph stay on one side."""
    rows = pl.read_parquet(data / "catalog" / "myntra_images_72x96.parquet")
    rows = rows.unique("image", keep="first", maintain_order=True).rename({"productDisplayName": "text"})
    held = pl.Series([zlib.crc32(text.encode()) % 10 < 2 for text in rows["text"]])
    return rows.filter(~held), rows.filter(held)


def squares(rows):
    images = (decode_image(content) for content in rows["image"])
    return np.stack([ImageOps.pad(image, (32, 32), Image.Resampling.LANCZOS, "white") for image in images])


class Classifier:
    """Tells apart the six commonest groups, and colours. It learns from the training photographs alone."""

    def __init__(self, rows, steps=800):
        self.classes = [rows[name].value_counts(sort=True)[name][:6].to_list() for name in LABELS]
        torch.manual_seed(0)
        layers = [
            layer
            for before, after in ((3, 32), (32, 64), (64, 128))
            for layer in (nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU())
        ]
        self.net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(2048, 128), nn.ReLU(), nn.Linear(128, 12))
        images, labels = as_tensor(squares(rows)), self.labels(rows)
        weights = [1 / own[own >= 0].bincount() for own in labels]
        optimizer = torch.optim.AdamW(self.net.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
        for chosen in torch.randint(len(images), (steps, 64)):
            heads = zip(self.net(images[chosen] / 127.5 - 1).chunk(2, 1), labels, weights, strict=True)
            sum(
                functional.cross_entropy(y, own[chosen], w, ignore_index=-1) for y, own, w in heads
            ).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        self.net.eval()

    def labels(self, rows):
        return [
            torch.tensor([classes.index(value) if value in classes else -1 for value in rows[name]])
            for name, classes in zip(LABELS, self.classes, strict=True)
        ]

    @torch.no_grad()
    def found(self, images, rows):
        """Each of the six counts alike."""
        heads = self.net(as_tensor(thumbnails(images)) / 127.5 - 1).chunk(2, 1)
        group, colour = (
            np.mean([(y.argmax(1)[own == label] == label).float().mean() for label in range(6)])
            for y, own in zip(heads, self.labels(rows), strict=True)
        )
        return f"group {group:.1%}, colour {colour:.1%}"


def every_pairing(held_out, groups, colours):
    """Held-out titles with their colour changed, so that all 36 pairings are asked for equally."""
    rows = []
    for group in groups:
        own = held_out.filter(pl.col("subCategory") == group, pl.col("baseColour").is_in(colours))
        named = [(text, word) for text, word in own["text", "baseColour"].iter_rows() if word in text.split()]
        for text, word in (named * TITLES_A_GROUP)[:TITLES_A_GROUP]:
            rows += [(re.sub(rf"\b{word}\b", colour, text), group, colour) for colour in colours]
    return pl.DataFrame(rows, ["text", *LABELS], orient="row")


def redness(artist, colour):
    """Red less blue, of 255, over the whole image: by prompt and seed."""
    texts = [prompt.format(colour) for prompt in PROMPTS for _ in range(8)]
    images = artist.draw(texts, range(len(texts))).astype(float)
    return (images[..., 0] - images[..., 2]).mean((1, 2)).reshape(len(PROMPTS), -1)


def trained(workspace, file, size, version, steps):
    options = {"size": size, "version": version, "steps": steps}
    with workspace.engine.connect() as connection:
        for model in read_models(connection, "artwork"):
            if options.items() <= model.report.items():
                return model
    start = time.process_time()
    model = train_artwork(workspace, file, **options)
    print(f"  trained in {(time.process_time() - start) / 60:.1f} CPU-minutes", flush=True)
    return model


def report(workspace, model, file, held_out, classifier, photographs):
    judged = judge_artwork(workspace, file, model_id=model.model_id)
    for name in ("drawn", "real", "untrained"):
        distance, score = vars(getattr(judged, name)).values()
        ratio = distance / judged.untrained.resnet_frechet_distance
        print(
            f"  {name}: ResNet Fréchet distance {distance:.1f} ({ratio:.3f} of untrained), score {score:.2f}"
        )
    artist = Studio(workspace, model.model_id).artist
    for name, rows in (
        ("held-out titles", held_out),
        ("36 pairings", every_pairing(held_out, *classifier.classes)),
    ):
        images = artist.draw(rows["text"].to_list(), range(rows.height))
        faults = pl.Series([fault and fault.kind for fault in screen(images, photographs)], dtype=pl.String)
        blank, near = (faults.eq_missing(kind).mean() for kind in ("broken", "near-copy"))
        held = f"blank {blank:.1%}, near-copies {near:.1%}"
        print(f"  {rows.height:,} {name}: {classifier.found(images, rows)}; {held}")
    redder = redness(artist, "red") - redness(artist, "blue")
    print(
        f"  red is redder in {(redder > 0).sum()} of {redder.size} pairs, by {redder.mean(1).round()}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--sheet", type=Path, help="Where to save samples from the last model.")
    options = parser.parse_args()
    training, held_out = split(options.data)
    classifier, photographs, real = Classifier(training), squares(training), squares(held_out)
    near = (nearness(real, photographs) < NEAR).mean()
    print(f"{training.height:,} training and {held_out.height:,} held-out images; {classifier.classes}")
    print(f"Held-out photographs: {classifier.found(real, held_out)}; near-copies {near:.1%}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "training.parquet"), Path(folder, "held_out.parquet")
        for rows, file in zip((training, held_out), files, strict=True):
            rows.select("text", "image").write_parquet(file)
        with open_workspace(Settings(home=options.home or Path(folder, "home"))) as workspace:
            for run in options.runs:
                size, version, steps = map(int, run.split(":"))
                print(f"V{version} at {size} pixels, {steps:,} steps", flush=True)
                model = trained(workspace, files[0], size, version, steps)
                report(workspace, model, files[1], held_out, classifier, photographs)
            if options.sheet:
                artist = Studio(workspace, model.model_id).artist
                save_sheet(options.sheet, SHOWN, artist.reader.read(SHOWN), artist.generator)


if __name__ == "__main__":
    main()
