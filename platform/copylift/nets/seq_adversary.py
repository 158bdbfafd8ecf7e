"""The discriminator, and the rewards that it gives a text's prefixes through Monte Carlo roll-outs."""

import torch
from torch import Tensor, nn

from copylift.nets.seq_decoding import sample
from copylift.nets.seq_generator import Batch, Generator, mean_of, take
from copylift.nets.seq_vocabulary import PAD, Vocabulary

WIDTH = 64
ROLL_OUTS, MOST_PREFIXES = 3, 8


class Discriminator(nn.Module):
    """A two-layer LSTM that starts from the source, and says whether a person wrote the text."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._writable = vocabulary.writable
        self.embedding = nn.Embedding(vocabulary.size, WIDTH, padding_idx=PAD)
        self.lstm = nn.LSTM(WIDTH, WIDTH, 2, batch_first=True)
        self.verdict = nn.Linear(WIDTH, 2)

    def forward(self, batch: Batch, texts: Tensor) -> Tensor:
        """The scores of "by the generator" and "by a person"."""
        items = self.embedding(batch.features).sum(2)
        rows = torch.arange(len(texts), device=texts.device)
        is_copy = texts >= self._writable
        copied = items[rows.unsqueeze(1), (texts - self._writable).clamp(min=0)]
        words = torch.where(is_copy.unsqueeze(2), copied, self.embedding(texts * ~is_copy))
        read = self.lstm(torch.cat([mean_of(items, batch.copies != PAD).unsqueeze(1), words], 1))[0]
        scores: Tensor = self.verdict(read[rows, (texts != PAD).sum(1)]).float()
        return scores

    def beliefs_in_the_truth(self, batch: Batch, drawn: Tensor) -> Tensor:
        """The log probability that it gives the true author of each text, drawn or the batch's own."""
        fake, real = self(batch, drawn).log_softmax(1), self(batch, batch.tokens).log_softmax(1)
        return torch.cat([fake[:, 0], real[:, 1]])


def draw(generator: Generator, batch: Batch) -> Tensor:
    owners = torch.arange(len(batch.tokens), device=batch.tokens.device)
    return sample(generator, batch, owners, batch.tokens[:, :0], _room(batch))


@torch.no_grad()
def advantages(generator: Generator, discriminator: Discriminator, batch: Batch, drawn: Tensor) -> Tensor:
    """For each drawn token, its prefix's reward less that of the empty prefix.

    A prefix's reward is the discriminator's mean belief in its roll-outs, all of which run as one batch. In a
    long text, runs of tokens share the reward of the prefix that ends the run.
    """
    (count, length), device = drawn.shape, drawn.device
    stride = -(-length // MOST_PREFIXES)
    cuts = torch.arange(0, length + stride, stride, device=device)
    places = torch.arange(length, device=device)
    prefixes = drawn.unsqueeze(1) * (places < cuts.unsqueeze(1))
    prefixes = prefixes.repeat_interleave(ROLL_OUTS, 1).flatten(0, 1)
    owners = torch.arange(count, device=device).repeat_interleave(len(cuts) * ROLL_OUTS)
    finished = sample(generator, batch, owners, prefixes, _room(batch))
    beliefs: Tensor = discriminator(take(batch, owners), finished).softmax(1)[:, 1]
    rewards = beliefs.view(count, len(cuts), ROLL_OUTS).mean(2)
    return (rewards[:, places // stride + 1] - rewards[:, :1]) * (drawn != PAD)


def _room(batch: Batch) -> int:
    return batch.tokens.shape[1] * 5 // 4 + 2
