"""The first training texts where there is no teacher: a brief's facts, framed in many ways."""

from collections.abc import Sequence
from random import Random
from string import Formatter

from copylift.writing.brief import NAME, SLOTS_OF, THIS, Brief

# `{name}` is the title, `{this}` the shorter name, and `{either}` one of them.
OPENINGS = (
    "Meet {name}.",
    "Introducing {name}.",
    "Say hello to {name}!",
    "Take a closer look at {either}.",
    "Treat yourself to {either}.",
    "You will love {either}.",
    "Looking for something new? Try {either}.",
    "Ready for an upgrade? Consider {name}.",
    "Simply stunning: {name}!",
    "{either} has {part}.",
    "{this} features {part}.",
    "Discover {name}, with {part}.",
    "Enjoy {part} with {either}.",
    "Want {part}? Choose {either}.",
    "If you like {part}, take a look at {either}.",
    "With {part}, {this} is well worth a look.",
    "What is there to love about {this}? Start with {part}.",
    "The details make {this}: {part}.",
    "Made of {material}, {this} has {part}.",
    "{either} is made of {material}.",
    "Discover {either}, made of {material}.",
    "{either} {predicate}.",
    "Why choose {this}? It {predicate}.",
    "{story}",
    "{story}",
    "{story}",
)
SENTENCES = (
    "It has {part}.",
    "It features {part}.",
    "Details include {part}.",
    "You get {part}.",
    "Look closer and you will find {part}.",
    "It is made of {material}.",
    "The material is {material}.",
    "It {predicate}.",
    "It {predicate}.",
    "{story}",
    "{note}",
    "{note}",
)
MORE_PARTS = ("It also has {part}.", "You also get {part}.", "Other details include {part}.")
CLOSINGS = ("An easy choice.", "A must-have!", "What a fabulous find!", "See for yourself.", "Enjoy!")
CLOSING_SHARE = 0.25
SHARES_TOLD = (0.35, 0.6, 0.85, 1.0)
MOST_LISTED = {"part": 3, "predicate": 2}


def compose(brief: Brief, chance: Random) -> str:
    """A text for a brief that has facts. It needs no model."""
    return brief.render(compose_target(brief, chance)) or ""


def compose_target(brief: Brief, chance: Random) -> str:
    """The same with its slots unfilled, as T5 learns it."""
    facts = [slot for slot in brief.slots() if slot not in (NAME, THIS)]
    told = chance.sample(facts, min(len(facts), max(2, round(chance.choice(SHARES_TOLD) * len(facts)))))
    untold: dict[str, list[int]] = {
        role: [slot for slot in told if slot in slots] for role, slots in SLOTS_OF.items()
    }
    parts, further = len(untold["part"]), list(MORE_PARTS)
    sentences = [_filled(_fitting(OPENINGS, untold, chance), untold, chance)]
    while any(untold.values()):
        more = len(untold["part"]) < parts
        frames = [*further, *(f for f in SENTENCES if "{part}" not in f)] if more else SENTENCES
        frame = _fitting(frames, untold, chance)
        further = [other for other in further if other != frame]
        sentences.append(_filled(frame, untold, chance))
    if chance.random() < CLOSING_SHARE:
        sentences.append(chance.choice(CLOSINGS))
    return " ".join(sentences)


def _fitting(frames: Sequence[str], untold: dict[str, list[int]], chance: Random) -> str:
    return chance.choice([f for f in frames if all(untold.get(field, True) for field in _fields(f))])


def _filled(frame: str, untold: dict[str, list[int]], chance: Random) -> str:
    """It takes its facts out of `untold`."""
    slots = {"name": [NAME], "this": [THIS], "either": [chance.choice((NAME, THIS))]}
    for role in filter(untold.__contains__, _fields(frame)):
        most = MOST_LISTED.get(role, 1)
        count = chance.randint(min(2, most), most)
        slots[role], untold[role] = untold[role][:count], untold[role][count:]
    return frame.format_map({field: " ".join(f"<{n}>" for n in numbers) for field, numbers in slots.items()})


def _fields(frame: str) -> list[str]:
    return [field for _, field, _, _ in Formatter().parse(frame) if field]
