"""Cross-GRU, which writes copy from a set of keywords, and the plain attention GRU that is its baseline."""

import torch
from torch import Tensor, nn

from copylift.nets.seq_generator import (
    NEVER,
    Batch,
    BothWays,
    Design,
    Generator,
    Memory,
    State,
    attend,
    mean_of,
    weighed,
)
from copylift.nets.seq_vocabulary import PAD, Vocabulary

KEYWORD_SHARE = 0.6
"""The published r."""
ATTENTION = 64


class _KeywordDecoder(Generator):
    follows_order = False

    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        super().__init__(vocabulary, design)
        self.score = nn.Linear(ATTENTION, 1, bias=False)
        self.first = nn.Linear(design.hidden, design.hidden)
        self.gru = nn.GRUCell(design.embedding + 2 * design.hidden, design.hidden)

    def query(self, hidden: Tensor) -> Tensor:
        raise NotImplementedError

    def advance(self, memory: Memory, state: State, fed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """It is also fed the keywords that it has yet to use."""
        unused = (1 - state.used).clamp(min=0) * (memory.copies != PAD)
        left = weighed(unused / (1 + unused.sum(1, keepdim=True)), memory.states)
        hidden = self.gru(torch.cat([fed, left + memory.context], 1), state.hidden)
        return hidden, state.cell, attend(memory, self.query(hidden), self.score)


class CrossGru(_KeywordDecoder):
    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        super().__init__(vocabulary, design)
        self.dense = nn.Linear(design.embedding, design.hidden)
        self.pair = nn.Linear(design.hidden, 2 * design.hidden)
        self.weight = nn.Linear(design.hidden, 1)
        self.mixed = nn.Linear(design.hidden, ATTENTION)

    def encode(self, batch: Batch, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        singles, is_item = self.dense(items).tanh(), batch.copies != PAD
        first, second = torch.triu_indices(items.shape[1], items.shape[1], 1, device=items.device)
        # W[Xi : Xj] is a part for each keyword. Both orders are summed, so that order changes nothing.
        left, right = self.pair(singles).chunk(2, 2)
        pairs = (left[:, first] + right[:, second]).tanh() + (left[:, second] + right[:, first]).tanh()
        terms, is_term = torch.cat([singles, pairs], 1), torch.cat([is_item, is_item[:, second]], 1)
        crossed = weighed(self.weight(terms).squeeze(2).masked_fill(~is_term, NEVER).softmax(1), terms)
        return singles, KEYWORD_SHARE * self.mixed(singles), crossed, self.first(crossed).tanh()

    def query(self, hidden: Tensor) -> Tensor:
        """With the keys, this gives W[(1 − r)Q + rK]."""
        query: Tensor = (1 - KEYWORD_SHARE) * self.mixed(hidden)
        return query


class AttentionGru(_KeywordDecoder):
    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        super().__init__(vocabulary, design)
        self.reader = BothWays(nn.GRU, design)
        self.keys = nn.Linear(design.hidden, ATTENTION, bias=False)
        self.asking = nn.Linear(design.hidden, ATTENTION)

    def encode(self, batch: Batch, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        states = self.reader(items, batch.copies != PAD)
        first = self.first(mean_of(states, batch.copies != PAD)).tanh()
        return states, self.keys(states), torch.zeros_like(first), first

    def query(self, hidden: Tensor) -> Tensor:
        query: Tensor = self.asking(hidden)
        return query
