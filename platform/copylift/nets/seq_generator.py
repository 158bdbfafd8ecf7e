"""What MM-GAN's generator and Cross-GRU share: a decoder that writes a word or points at its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from copylift.nets.seq_pieces import STYLES
from copylift.nets.seq_vocabulary import END, PAD, RESERVED, UNKNOWN, Row, Vocabulary

NEVER = -1e4
"""A score that a softmax turns into nothing."""
DROPOUT, WORD_DROPOUT = 0.2, 0.1


@dataclass(frozen=True)
class Design:
    network: Literal["mm-gan", "cross-gru", "attention-gru"]
    embedding: int = 96
    hidden: int = 160
    image: int = 0
    """How many features an image has, where there are images."""


class Batch(NamedTuple):
    features: Tensor
    copies: Tensor
    is_tag: Tensor
    image: Tensor
    tokens: Tensor
    styles: Tensor

    @classmethod
    def of(cls, rows: Sequence[Row], design: Design, device: torch.device) -> Self:
        copies = _padded([row.copies for row in rows])
        features = np.zeros((*copies.shape, len(rows[0].features[0])), np.int64)
        flat = np.fromiter(chain.from_iterable(chain.from_iterable(row.features for row in rows)), np.int64)
        features[copies != PAD] = flat.reshape(-1, features.shape[2])
        is_tag = (np.arange(copies.shape[1]) >= np.array([[row.tags_from] for row in rows])) & (copies != PAD)
        blank = np.zeros(design.image, np.float32)
        image = np.stack([blank if row.image is None else row.image for row in rows])
        tokens, styles = _padded([row.tokens for row in rows]), _padded([row.styles for row in rows])
        arrays = (features, copies, is_tag, image, tokens, styles)
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))


class Memory(NamedTuple):
    """A source, as read."""

    states: Tensor
    keys: Tensor
    copies: Tensor
    padding: Tensor
    """`NEVER` where there is no item, and else 0."""
    context: Tensor


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor
    output: Tensor
    pointed: Tensor
    """The score of copying each item next."""
    used: Tensor
    """How often each item has been copied."""


def take(parts: Any, rows: Tensor) -> Any:
    """Those rows of a batch, a memory or a state."""
    return type(parts)(*(part.index_select(0, rows) for part in parts))


def weighed(weights: Tensor, states: Tensor) -> Tensor:
    return (weights.to(states.dtype).unsqueeze(2) * states).sum(1)


class Generator(nn.Module):
    follows_order = True
    """Whether the item after the one last copied is a likely next."""

    def __init__(self, vocabulary: Vocabulary, design: Design) -> None:
        super().__init__()
        self.design, self.writable, self._first_shape = design, vocabulary.writable, vocabulary.first_shape
        self.embedding = nn.Embedding(vocabulary.size, design.embedding, padding_idx=PAD)
        self.embedding.weight.data.mul_(0.3)
        self.embedding.weight.data[vocabulary.first_shape :] = 0  # a shape that is never seen says nothing
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(2 * design.hidden, design.hidden)
        self.words = nn.Linear(design.hidden, vocabulary.writable)
        self.pointer = nn.Linear(design.hidden, design.hidden + 2)
        self.style = nn.Linear(design.hidden, STYLES)

    def encode(self, batch: Batch, items: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each item's state and attention key, a context for all steps, and the decoder's first state."""
        raise NotImplementedError

    def advance(self, memory: Memory, state: State, fed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The decoder's hidden state and cell after one more token, and what it attended to."""
        raise NotImplementedError

    def start(self, batch: Batch) -> tuple[Memory, State]:
        features = batch.features
        if self.training:  # so that it learns to copy words that it does not know
            is_word = (features >= RESERVED) & (features < self._first_shape)
            is_hidden = torch.rand(features.shape, device=features.device) < WORD_DROPOUT
            features = features.masked_fill(is_word & is_hidden, UNKNOWN)
        states, keys, context, hidden = self.encode(batch, self.dropout(self.embedding(features).sum(2)))
        padding = NEVER * (batch.copies == PAD)
        memory = Memory(states, keys, batch.copies, padding, context)
        return memory, State(hidden, torch.zeros_like(hidden), hidden, padding, torch.zeros_like(padding))

    def step(self, memory: Memory, state: State, token: Tensor) -> State:
        """Take in the last token. A text begins with `END`."""
        matches = memory.copies == token.unsqueeze(1)
        copied = state.pointed.masked_fill(~matches, NEVER).softmax(1) * matches
        word = self.embedding(token.masked_fill(token >= self.writable, UNKNOWN))
        state = state._replace(used=state.used + copied)
        fed = torch.cat([word.to(memory.states.dtype), weighed(copied, memory.states)], 1)
        hidden, cell, attended = self.advance(memory, state, fed)
        output = self.dropout(self.output(torch.cat([hidden.to(attended.dtype), attended], 1)).tanh())
        wanted, again, onward = self.pointer(output).split([self.design.hidden, 1, 1], 1)
        pointed = (memory.states * wanted.unsqueeze(1)).sum(2) + memory.padding + 4 * again * state.used
        if self.follows_order:
            pointed = pointed + 4 * onward * nn.functional.pad(copied[:, :-1], (1, 0))
        return State(hidden, cell, output, pointed, state.used)

    def chances(self, memory: Memory, state: State) -> Tensor:
        """Of each next token. A word that can be both written and copied gets the sum."""
        scores = torch.cat([self._word_scores(state.output), state.pointed], 1).softmax(1)
        chances = nn.functional.pad(scores[:, : self.writable], (0, memory.copies.shape[1]))
        return chances.scatter_add_(1, memory.copies, scores[:, self.writable :])

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The log likelihood of each of the batch's tokens, 0 for padding, and the scores of its styles."""
        memory, state = self.start(batch)
        outputs, pointed = [], []
        for token in nn.functional.pad(batch.tokens[:, :-1], (1, 0), value=END).unbind(1):
            state = self.step(memory, state, token)
            outputs.append(state.output)
            pointed.append(state.pointed)
        output, is_token = torch.stack(outputs, 1), batch.tokens != PAD
        tokens = batch.tokens[is_token].unsqueeze(1)
        words, copies = self._word_scores(output[is_token]), torch.stack(pointed, 1)[is_token]
        as_word = words.gather(1, tokens.masked_fill(tokens >= self.writable, UNKNOWN))
        as_copy = copies.masked_fill(memory.copies[is_token.nonzero()[:, 0]] != tokens, NEVER)
        total = torch.logaddexp(words.logsumexp(1), copies.logsumexp(1))
        likelihood = torch.cat([as_word, as_copy], 1).logsumexp(1) - total
        likelihoods = likelihood.new_zeros(is_token.shape).masked_scatter(is_token, likelihood)
        return likelihoods, self.style(output[:, 1:]).float()

    def _word_scores(self, output: Tensor) -> Tensor:
        scores: Tensor = self.words(output).float()
        return scores.index_fill(1, torch.tensor([PAD, UNKNOWN], device=scores.device), NEVER)


class BothWays(nn.Module):
    """A recurrent layer in each direction. Padding changes nothing, without the cost of packed sequences."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], design: Design) -> None:
        super().__init__()
        self.forth = kind(design.embedding, design.hidden // 2, batch_first=True)
        self.back = kind(design.embedding, design.hidden // 2, batch_first=True)

    def forward(self, items: Tensor, is_item: Tensor) -> Tensor:
        places = torch.arange(items.shape[1], device=items.device)
        mirrored = (is_item.sum(1, keepdim=True) - 1 - places) % items.shape[1]
        rows = torch.arange(len(items), device=items.device).unsqueeze(1)
        return torch.cat([self.forth(items)[0], self.back(items[rows, mirrored])[0][rows, mirrored]], 2)


def mean_of(states: Tensor, chosen: Tensor) -> Tensor:
    return weighed(chosen / chosen.sum(1, keepdim=True).clamp(min=1), states)


def attend(memory: Memory, query: Tensor, score: nn.Linear) -> Tensor:
    """Additive attention."""
    scores = score((memory.keys + query.unsqueeze(1)).tanh()).squeeze(2)
    return weighed((scores + memory.padding).softmax(1), memory.states)


def _padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    lengths = np.array([len(row) for row in rows])
    padded = np.zeros((len(rows), lengths.max()), np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
    return padded
