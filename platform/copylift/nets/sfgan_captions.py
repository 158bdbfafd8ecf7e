"""Long copy, cut down to the words that say how a product looks.

A sentence vector is a mean over the words, in which the colour and the kind of a product drown in a
description's other fifty. The training images show which words matter.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

LONGEST_WHOLE, KEPT = 9, 5
"""In words."""
FEW_USES = 10
FADING = 10
"""The word in this place counts half: copy names its product first, and what goes with it later."""

_WORD = re.compile(r"[^\W\d][\w'-]*")
_JOINING = {"a", "an", "and", "at", "by", "for", "has", "in", "is", "it", "of", "on", "the", "to", "with"}


def weigh_words(texts: Sequence[str], looks: Tensor) -> dict[str, float]:
    """How far from the average the images with each word look, beyond what chance gives."""
    uses = defaultdict(list)
    for place, text in enumerate(texts):
        for word in dict.fromkeys(_WORD.findall(text.lower())):
            uses[word].append(place)
    centred = looks - looks.mean(0)
    variance = float(centred.square().sum(1).mean())
    weights = {}
    for word, places in uses.items():
        if len(places) > 2 and word not in _JOINING:
            distance = float(centred[torch.tensor(places)].mean(0).square().sum()) - variance / len(places)
            weights[word] = distance * len(places) / (len(places) + FEW_USES)
    return {word: weight for word, weight in weights.items() if weight > 0}


def condense(text: str, weights: Mapping[str, float]) -> str:
    words = _WORD.findall(text.lower())
    if len(words) <= LONGEST_WHOLE:
        return text
    ranks: dict[str, float] = {}
    for place, word in enumerate(words):
        ranks.setdefault(word, weights.get(word, 0) / (1 + (place / FADING) ** 2))
    telling = sorted(filter(ranks.get, ranks), key=ranks.__getitem__)[-KEPT:]
    return " ".join([word for word in ranks if word in telling] or words[:LONGEST_WHOLE])
