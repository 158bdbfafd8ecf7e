"""MM-GAN's generator: a short title from a long one, its attribute tags and its image."""

import torch
from torch import Tensor, nn

from copylift.nets.seq_generator import Batch, BothWays, Design, Generator, Memory, State, attend, mean_of
from copylift.nets.seq_vocabulary import PAD, Vocabulary

ATTENTION, MODALITY = 48, 32
IMAGE_DROPOUT = 0.15
"""The share of images hidden in training, so that a product without one is nothing new."""


class MultiModalGenerator(Generator):
    """The LSTM reads the tags after the title, so that the pointer can copy them too."""

    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        super().__init__(vocabulary, design)
        embedding, hidden = design.embedding, design.hidden
        self.title = BothWays(nn.LSTM, design)
        self.tags = nn.Sequential(nn.Linear(embedding, MODALITY), nn.Tanh(), nn.Linear(MODALITY, MODALITY))
        self.image = nn.Linear(design.image, MODALITY) if design.image else None
        self.first = nn.Linear(hidden + 2 * MODALITY, hidden)
        self.keys = nn.Linear(hidden, ATTENTION, bias=False)
        self.query = nn.Linear(embedding + 2 * hidden, ATTENTION)
        self.score = nn.Linear(ATTENTION, 1, bias=False)
        self.fusion = nn.Linear(hidden + 2 * MODALITY, hidden)
        self.gates = nn.Linear(embedding + 3 * hidden, 4 * hidden)

    def encode(self, batch: Batch, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        is_item = batch.copies != PAD
        states = self.dropout(self.title(items, is_item))
        tags = self.tags(mean_of(items, batch.is_tag))
        shown = torch.rand(len(items), 1, device=items.device) >= IMAGE_DROPOUT if self.training else True
        image = self.image(batch.image * shown) if self.image else torch.zeros_like(tags)
        context = torch.cat([image, tags], 1)
        first = self.first(torch.cat([mean_of(states, is_item), context], 1)).tanh()
        return states, self.keys(states), context, first

    def advance(self, memory: Memory, state: State, fed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        known = torch.cat([fed, state.hidden], 1)
        attended = attend(memory, self.query(known), self.score)
        fused = self.fusion(torch.cat([attended, memory.context], 1)).tanh()  # C = tanh(W[Ô; V; U])
        # An LSTM cell in one product of matrices, which `nn.LSTMCell` would not run in bfloat16 on a CPU.
        gates, news = self.gates(torch.cat([known, fused], 1)).split(3 * self.design.hidden, 1)
        admit, keep, show = gates.sigmoid().chunk(3, 1)
        cell = keep * state.cell + admit * news.tanh()
        return show * cell.tanh(), cell, fused
