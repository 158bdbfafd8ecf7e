"""Properties of copy that anyone can count. The model reads them, and explanations are given in them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

MOST_CHARACTERS = 10_000
"""Of a text, that the model reads."""

_TEXT = pl.col("text")


def _count(pattern: str) -> pl.Expr:
    return _TEXT.str.count_matches(pattern)


def _has(pattern: str) -> pl.Expr:
    return _TEXT.str.contains(pattern)


PROPERTIES = {
    "twice the length": _TEXT.str.len_chars().clip(1).log(2),
    "twice the sentences": (1 + _count(r"[.!?…]\s+\S|[。！？\n]\S")).log(2),  # noqa: RUF001
    "a letter more in each word": (_count(r"\w") / _count(r"\w+").clip(1)).clip(2, 10),
    "a number": _has(r"\d"),
    "a question": _has(r"[?？]"),  # noqa: RUF001
    "an exclamation": _has(r"[!！]"),  # noqa: RUF001
    "a comma": _has(r"[,，]"),  # noqa: RUF001
    "a colon or dash": _has(r"[:：—–]| - "),  # noqa: RUF001
    "a quotation": _has(r"""["“”]|(?:^|\s)['‘]"""),
    "a word in capitals": _has(r"\b\p{Lu}{3,}\b"),
    "you or your": _has(r"(?i)\byour?\b"),
    "I or we": _has(r"\bI\b|(?i:\b(?:we|our|my)\b)"),
    "a negation": _has(r"(?i)\b(?:no|not|never|without)\b|n['’]t\b"),
}
"""Each is named for what one unit more of it means."""


def count_properties(texts: Sequence[str]) -> NDArray[np.float32]:
    counted = pl.DataFrame({"text": texts}, {"text": pl.String}).select(**PROPERTIES)
    return counted.cast(pl.Float32).to_numpy(order="c", writable=True)
