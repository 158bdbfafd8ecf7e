"""Small made-up product photographs."""

import io
from random import Random

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (210, 30, 30), "blue": (30, 30, 210)}


def saved(image, kind="PNG", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def photograph(colour="red", thing="ball", seed=0):
    chance, image = Random(seed), Image.new("RGB", (48, 64), "white")
    box = [chance.randint(*span) for span in ((2, 12), (4, 20), (36, 46), (44, 60))]
    pen = ImageDraw.Draw(image)
    (pen.ellipse if thing == "ball" else pen.rectangle)(box, COLOURS[colour])
    return image


def captioned(each=12):
    return [
        (f"{brand} {colour} {thing}", saved(photograph(colour, thing, seed)))
        for colour in COLOURS
        for thing in ("ball", "box")
        for seed, brand in zip(range(each), ["Alto", "Brio", "Corso"] * each, strict=False)
    ]


def redness(image):
    values = np.asarray(image, float)
    return (values[..., 0] - values[..., 2]).mean()
