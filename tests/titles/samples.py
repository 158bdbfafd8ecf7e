"""Made-up titles and texts, whose brands and model numbers a network can only copy."""

from random import Random

import polars as pl

KINDS = ["kettle", "toaster", "blender", "heater"]
COLOURS = ["black", "white", "red", "green"]
CHINESE = ["跑步鞋", "连衣裙", "双肩包", "保温杯"]


def name(chance):
    return "".join(
        chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(chance.randint(2, 4))
    )


def title_pairs(count, seed=0):
    """A third mix Chinese and English."""
    chance = Random(seed)
    for number in range(count):
        brand, code = name(chance), f"{name(chance)[:2]}{chance.randint(100, 9999)}"
        if number % 3:
            kind, colour = chance.choice(KINDS), chance.choice(COLOURS)
            opening = chance.choice(["", "new ", "hot sale "])
            long = f"{opening}{brand} {code} quiet {colour} {kind} with stand"
            yield long, f"{brand.title()} {code.upper()} {kind.title()}"
        else:
            kind = chance.choice(CHINESE)
            yield f"新款{brand}夏季{kind} 包邮", f"{brand.title()}{kind}"


def save(rows, path, *columns):
    frame = pl.DataFrame(list(rows), list(columns), orient="row")
    frame.write_parquet(path) if path.suffix == ".parquet" else frame.write_csv(path)
    return path


def keyword_pairs(count, seed=0):
    chance = Random(seed)
    for _ in range(count):
        brand, kind, colour = name(chance).title(), chance.choice(KINDS), chance.choice(COLOURS)
        part = f"{chance.choice(['glass', 'steel'])} {chance.choice(['lid', 'handle'])}"
        yield (brand, kind, colour, part), f"This {colour} {kind} by {brand} has a {part}."
