"""The default RPM model: log RPM is what the product earns with its text masked, plus the text's effect.

The effect is an MLP whose inputs also skip straight to its output. It is learnt from contrasts between texts
that competed for the same visitors, so a product's appeal cancels out.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import optimize, sparse
from torch import nn

from copylift.nets.rpm_contrasts import Contrasts, Floats, Numbers, Sales, centred
from copylift.nets.rpm_hidden import Inputs, Mlp, lessons_of
from copylift.nets.rpm_inputs import CATEGORIES, WORDS, Products, Texts
from copylift.nets.rpm_layers import ROWS_AT_ONCE, Standard, main_axes, sample
from copylift.nets.rpm_product import ProductNet
from copylift.nets.rpm_properties import PROPERTIES
from copylift.nets.rpm_ridge import Block, differences, fit_ridge, times

HIDDEN = 64
AXES = 8
STYLE, CONTEXT = len(PROPERTIES) + AXES, AXES + 2
SHARES = {"meaning": 0.2, "wording": 0.08, "properties": 0.06, "by product": 0.03, "by category": 0.03}
"""Of the variance between a product's texts, what each input is expected to explain before any data."""
BLEND, BLEND_DOUBT, LEAST_BLEND = np.array([0.75, 0.25]), 0.3, np.array([0.1, 0])
"""A prior on the weights of the skip connections and the hidden layer."""


@dataclass(frozen=True)
class Lesson:
    """All that a net learns from."""

    products: Products
    texts: Texts
    seen: Sales
    contrasts: Contrasts
    fold: Numbers
    """Each text's. No product or comparison spans two."""
    within_products: bool
    """If not, a product's past RPM is the very outcome that is compared."""


@dataclass(frozen=True)
class Unseen:
    """For each text, what a net made of it that had not learnt from its product."""

    effect: Floats
    rpm: Floats
    """Without the product's past."""


class RpmNet(nn.Module):
    text_axes: torch.Tensor
    product_axes: torch.Tensor
    limits: torch.Tensor
    skips: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self._widths = [width, WORDS, len(PROPERTIES), CONTEXT * STYLE, CATEGORIES * STYLE]
        self.product = ProductNet(width)
        self.meaning, self.properties, self.facts = Standard(width), Standard(len(PROPERTIES)), Standard(2)
        self.hidden = Mlp(width + len(PROPERTIES) + CONTEXT, HIDDEN)
        self.register_buffer("text_axes", torch.zeros(width, AXES))
        self.register_buffer("product_axes", torch.zeros(width, AXES))
        self.register_buffer("limits", torch.zeros(2, len(PROPERTIES)))
        self.register_buffer("skips", torch.zeros(sum(self._widths), 1))

    def masked_rpm(self, products: Products) -> Floats:
        return self.product.rpm(products)

    def with_text(self, masked_rpm: Floats, effect: Floats) -> Floats:
        return masked_rpm * np.exp(effect)

    def effect(self, products: Products, texts: Texts) -> Floats:
        """Each text's effect on log RPM, up to a constant for each product."""
        blocks, inputs = self._inputs(products, texts)
        straight = _summed(blocks, list(self.skips.split(self._widths)))
        return (straight[:, 0] + self.hidden.of_all(inputs, len(texts))[:, -1]).double().numpy()

    def fit(self, lesson: Lesson) -> Unseen:
        texts, contrasts = lesson.texts, lesson.contrasts
        product_fold = np.full(len(lesson.products), -1)
        product_fold[texts.product] = lesson.fold
        self.product.fit(lesson.products, lessons_of(product_fold))
        self._fit_scales(lesson)
        blocks, inputs = self._inputs(lesson.products, texts)
        # A word that one text alone uses says nothing about any other.
        used = [_in_use(block) for block in blocks]
        blocks = [b if isinstance(b, torch.Tensor) else b[:, u] for b, u in zip(blocks, used, strict=True)]

        learns_from = lessons_of(lesson.fold[contrasts.first_texts()])
        skips = fit_ridge(blocks, list(SHARES.values()), contrasts, learns_from)
        self.hidden.fit(inputs, contrasts, learns_from)

        paths = torch.stack([_summed(blocks, skips), self.hidden.of_all(inputs, len(texts))], dim=2)
        unseen = paths.double().numpy()[np.arange(len(texts)), lesson.fold]
        blend = _blend(unseen, contrasts)
        for kept, columns, weights in zip(self.skips.split(self._widths), used, skips, strict=True):
            kept[columns, 0] = float(blend[0]) * weights[:, -1]
        self.hidden.out.data *= float(blend[1])
        masked_rpm = self.product.untried_rpm(lesson.products)[texts.product, lesson.fold]
        effect = unseen @ blend
        return Unseen(effect, self.with_text(masked_rpm, centred(effect, texts.product)))

    def _fit_scales(self, lesson: Lesson) -> None:
        products, texts = lesson.products, lesson.texts
        self.meaning.fit(texts.meaning, together=True)
        self.properties.fit(texts.properties)
        self.limits = torch.stack(texts.properties.aminmax(dim=0))
        self.facts.fit(self._facts(products))
        self.facts.scale[1] *= lesson.within_products
        some = lesson.contrasts.matrix[sample(len(lesson.contrasts))]
        apart = torch.from_numpy(differences(some, texts.meaning)).float()
        self.text_axes = main_axes(apart * self.meaning.scale, AXES)
        self.product_axes = main_axes(self.product.meaning(products.meaning[sample(len(products))]), AXES)

    def _facts(self, products: Products) -> torch.Tensor:
        return torch.from_numpy(np.stack([products.log_price, np.log(self.masked_rpm(products))], axis=1))

    def _inputs(self, products: Products, texts: Texts) -> tuple[list[Block], Inputs]:
        """What skips to the output, in the order of `SHARES`, and what the hidden layer reads."""
        # The data says nothing of a text ten times as long as any that was shown.
        properties = self.properties(texts.properties.clamp(*self.limits)).clamp(-4, 4)
        manner = _projected(texts.meaning, self.meaning, self.text_axes)
        style = torch.cat([properties / len(PROPERTIES) ** 0.5, manner / 2], dim=1)
        kind = _projected(products.meaning, self.product.meaning, self.product_axes)
        context = torch.cat([kind, self.facts(self._facts(products)).clamp(-3, 3) / 3], dim=1)[texts.product]

        by_product = (context.half()[:, :, None] * style.half()[:, None, :]).flatten(1)
        columns = products.category[texts.product, None] * STYLE + np.arange(STYLE)
        entries = style.numpy().ravel(), columns.ravel(), STYLE * np.arange(len(texts) + 1)
        by_category = sparse.csr_array(entries, (len(texts), CATEGORIES * STYLE))

        def inputs(rows: Numbers) -> torch.Tensor:
            meaning = self.meaning(texts.meaning[rows]) * texts.meaning.shape[1] ** 0.5
            return torch.cat([meaning, properties[rows], 3 * context[rows]], dim=1)

        return [texts.meaning, texts.wording, properties, by_product, by_category], inputs


def _in_use(block: Block) -> Numbers:
    if isinstance(block, torch.Tensor):
        return np.arange(block.shape[1])
    return np.flatnonzero(np.bincount(block.indices) > 1)


def _projected(meaning: torch.Tensor, standard: Standard, axes: torch.Tensor) -> torch.Tensor:
    return torch.cat([standard(rows) @ axes for rows in meaning.split(ROWS_AT_ONCE)])


def _summed(blocks: list[Block], weights: list[torch.Tensor]) -> torch.Tensor:
    return torch.stack(list(map(times, blocks, weights))).sum(0)


def _blend(unseen: Floats, contrasts: Contrasts) -> Floats:
    """The weight of each path, by how well it foretold the folds that it had not seen."""
    root = np.sqrt(contrasts.precision(contrasts.noise()))
    design = np.vstack([root[:, None] * (contrasts.matrix @ unseen), np.eye(2) / BLEND_DOUBT])
    target = np.concatenate([root * contrasts.value, BLEND / BLEND_DOUBT])
    blend: Floats = optimize.lsq_linear(design, target, (LEAST_BLEND, np.inf), method="bvls").x
    return blend
