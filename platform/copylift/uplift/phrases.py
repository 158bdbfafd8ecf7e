"""Cutting a text into the phrases by which its score is explained."""

import re

import numpy as np

PHRASE_WORDS = 4
MOST_PHRASES = 60
"""The text is scored once without each."""

_CLAUSE = re.compile(r"\S.*?(?:[.!?,;:…]+[\"'”’)]*(?=\s)|[。，！？；、]|$)", re.MULTILINE)  # noqa: RUF001

Span = tuple[int, int]


def phrases(text: str) -> list[Span]:
    """Clauses, with long ones cut into even runs of words. In a long text, neighbours are joined."""
    spans: list[Span] = []
    for clause in _CLAUSE.finditer(text):
        words = np.array([word.span() for word in re.finditer(r"\S+", clause[0])]) + clause.start()
        runs = np.array_split(words, -(-len(words) // PHRASE_WORDS))
        spans += [(int(run[0, 0]), int(run[-1, 1])) for run in runs]
    joined = np.array_split(np.array(spans), min(len(spans), MOST_PHRASES))
    return [(int(run[0, 0]), int(run[-1, 1])) for run in joined]


def without(text: str, span: Span) -> str:
    return (text[: span[0]] + text[span[1] :].lstrip()).strip()
