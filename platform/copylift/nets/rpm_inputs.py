"""What the RPM models read: products, and texts of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from copylift.nets.encoder import Encoder
from copylift.nets.rpm_contrasts import Floats, Numbers
from copylift.nets.rpm_properties import MOST_CHARACTERS, count_properties
from copylift.progress import Progress, silent

WORDS = 1 << 18
CATEGORIES = 1 << 10
_WORDS = HashingVectorizer(
    ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", n_features=WORDS, binary=True, dtype=np.float32
)


@dataclass(frozen=True)
class Products:
    meaning: torch.Tensor
    """The encoder's reading of the title and tags."""
    category: Numbers
    log_price: Floats
    """NaN where it is unknown."""
    views: Floats
    sales: Floats

    def __len__(self) -> int:
        return len(self.meaning)


@dataclass(frozen=True)
class Texts:
    product: Numbers
    """The row in `Products`."""
    meaning: torch.Tensor
    """The encoder's reading of the text."""
    wording: sparse.csr_array
    """Hashed words and pairs of words, which a sentence vector blurs."""
    properties: torch.Tensor

    def __len__(self) -> int:
        return len(self.meaning)


def read_products(encoder: Encoder, products: pl.DataFrame, progress: Progress = silent) -> Products:
    """From rows of `about, category, price, views, sales`."""
    about = products["about"].fill_null("").str.head(MOST_CHARACTERS).to_list()
    names = products["category"].fill_null("").str.to_lowercase()
    price = pl.col("price").cast(pl.Float64)
    return Products(
        meaning=torch.from_numpy(encoder.encode(about, progress)),
        category=np.array([zlib.crc32(name.encode()) % CATEGORIES for name in names], np.int64),
        log_price=products.select(pl.when(price > 0).then(price.log())).to_series().to_numpy(),
        views=products["views"].cast(pl.Float64).to_numpy(),
        sales=products["sales"].cast(pl.Float64).to_numpy(),
    )


def read_texts(
    encoder: Encoder, texts: Sequence[str], product: Numbers, progress: Progress = silent
) -> Texts:
    texts = [text[:MOST_CHARACTERS] for text in texts]
    return Texts(
        product=product.astype(np.int64),
        meaning=torch.from_numpy(encoder.encode(texts, progress)),
        wording=sparse.csr_array(_WORDS.transform(texts)),
        properties=torch.from_numpy(count_properties(texts)),
    )
