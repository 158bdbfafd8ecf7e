"""The published RPM model, kept as the baseline: one MLP, absolute error, always shown a text."""

import numpy as np
import torch
from torch import nn

from copylift.nets.rpm import Lesson, Unseen
from copylift.nets.rpm_contrasts import Floats, Numbers
from copylift.nets.rpm_inputs import Products, Texts
from copylift.nets.rpm_layers import Standard, in_parts

HIDDEN = 128
BATCH = 128
EPOCHS = 20
FEWEST_STEPS = 300


class PaperNet(nn.Module):
    usual_rpm: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.about, self.meaning = Standard(width), Standard(width)
        self.mlp = nn.Sequential(nn.Linear(2 * width + 1, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))
        self.register_buffer("usual_rpm", torch.ones(()))

    def masked_rpm(self, products: Products) -> Floats:
        every = np.arange(len(products))
        return float(self.usual_rpm) * self._scores(products, every, None, _past(products))

    def with_text(self, masked_rpm: Floats, effect: Floats) -> Floats:
        return masked_rpm + float(self.usual_rpm) * effect

    def effect(self, products: Products, texts: Texts) -> Floats:
        """ScoreA − ScoreB as a share of the shop's RPM, since ScoreB itself may be zero or less."""
        past = _past(products)[texts.product]
        score_a, score_b = (
            self._scores(products, texts.product, text, past) for text in (texts.meaning, None)
        )
        return score_a - score_b

    def fit(self, lesson: Lesson) -> Unseen:
        products, texts = lesson.products, lesson.texts
        unseen = Unseen(np.zeros(len(texts)), np.zeros(len(texts)))
        for fold in np.unique(lesson.fold):
            net = PaperNet(texts.meaning.shape[1])
            net._learn(lesson, np.flatnonzero(lesson.fold[lesson.seen.text] != fold))
            rows = np.flatnonzero(lesson.fold == fold)
            no_past = np.full(len(rows), np.nan)
            score_a, score_b = (
                net._scores(products, texts.product[rows], text, no_past)
                for text in (texts.meaning[rows], None)
            )
            unseen.effect[rows], unseen.rpm[rows] = score_a - score_b, float(net.usual_rpm) * score_a
        self._learn(lesson, np.arange(len(lesson.seen.text)))
        return unseen

    def forward(self, about: torch.Tensor, text: torch.Tensor | None, past_rpm: Floats) -> torch.Tensor:
        """RPM over the shop's."""
        about = self.about(about)
        meaning = torch.zeros_like(about) if text is None else self.meaning(text)
        past = (torch.from_numpy(past_rpm).float() / self.usual_rpm).nan_to_num(1.0).unsqueeze(1)
        relative: torch.Tensor = self.mlp(torch.cat([about, meaning, past], dim=1)).squeeze(1)
        return relative

    @torch.no_grad()
    def _scores(self, products: Products, owner: Numbers, text: torch.Tensor | None, past: Floats) -> Floats:
        parts = [
            self(products.meaning[owner[rows]], None if text is None else text[rows], past[rows])
            for rows in in_parts(len(owner))
        ]
        return torch.cat(parts).double().numpy()

    def _learn(self, lesson: Lesson, rows: Numbers) -> None:
        products, texts, seen = lesson.products, lesson.texts, lesson.seen
        self.about.fit(products.meaning, together=True)
        self.meaning.fit(texts.meaning, together=True)
        self.usual_rpm = torch.tensor(seen.sales.sum() / seen.views.sum()).float()
        observed = torch.from_numpy(seen.sales / seen.views).float() / self.usual_rpm
        optimizer = torch.optim.Adam(self.parameters(), lr=1e-3, fused=True)
        for _ in range(max(EPOCHS, FEWEST_STEPS * BATCH // max(BATCH, len(rows))) if len(rows) else 0):
            for places in torch.randperm(len(rows)).split(BATCH):
                batch = rows[places.numpy()]
                text = seen.text[batch]
                rpm = self(products.meaning[texts.product[text]], texts.meaning[text], seen.past_rpm[batch])
                optimizer.zero_grad()
                (rpm - observed[batch]).abs().mean().backward()
                optimizer.step()


def _past(products: Products) -> Floats:
    return products.sales / np.where(products.views > 0, products.views, np.nan)
