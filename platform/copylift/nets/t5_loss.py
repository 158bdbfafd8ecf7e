"""Batches of examples, and T5's loss on them."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_examples import Example

SORTED_BATCHES = 16
IGNORED = -100
COMMON_TOKENS = 1000
"""T5's vocabulary is in order of frequency."""
PREFERENCE_SHARPNESS = 0.2
PREFERENCE_WEIGHT = 0.5


class Row(NamedTuple):
    prompt: list[int]
    target: list[int]
    loser: list[int] | None
    weight: float
    parent_margin: float = 0.0
    """How much likelier the parent found the target than the loser, as a log."""


def to_rows(examples: Sequence[Example], alphabet: Alphabet) -> list[Row]:
    numbers = alphabet.numbers
    return [
        Row(
            numbers(e.prompt),
            numbers(e.target) if e.target else [],
            numbers(e.loser) if e.loser else None,
            e.weight,
        )
        for e in examples
    ]


def by_length(rows: Sequence[Row], size: int, chance: Random) -> list[list[Row]]:
    """Batches that need little padding, in random order."""
    shuffled, batches = chance.sample(rows, len(rows)), []
    for start in range(0, len(rows), size * SORTED_BATCHES):
        pool = sorted(
            shuffled[start : start + size * SORTED_BATCHES], key=lambda r: len(r.prompt) + 2 * len(r.target)
        )
        pooled = [pool[at : at + size] for at in range(0, len(pool), size)]
        batches += chance.sample(pooled, len(pooled))
    return batches


class Likelihood(torch.nn.Module):
    """T5 with only its decoder to train: reading a prompt is already learnt."""

    def __init__(self, t5: Any, rows: Sequence[Row]) -> None:
        super().__init__()
        self.t5 = t5
        for frozen in (t5.get_encoder(), t5.get_input_embeddings(), t5.get_output_embeddings()):
            frozen.requires_grad_(False)
        self._scale = t5.config.d_model**-0.5 if getattr(t5.config, "scale_decoder_outputs", False) else 1.0
        taught = {token for row in rows for token in (*row.target, *(row.loser or ()))}
        self._rivals = torch.tensor(sorted(taught.union(range(min(COMMON_TOKENS, t5.config.vocab_size)))))

    def forward(self, rows: Sequence[Row], every_token: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        """The log likelihood of each target, and of each loser that there is.

        Unless `every_token`, a token competes only with common ones and those that decoding could choose.
        """
        prompts = self._padded([row.prompt for row in rows])
        mask = prompts != IGNORED
        with torch.no_grad():
            read = self.t5.get_encoder()(input_ids=prompts.clamp(min=0), attention_mask=mask)[0]
        owners = [*range(len(rows)), *(at for at, row in enumerate(rows) if row.loser)]
        labels = self._padded([row.target for row in rows] + [row.loser for row in rows if row.loser])
        states = self.t5.get_decoder()(
            input_ids=self.t5.prepare_decoder_input_ids_from_labels(labels),
            encoder_hidden_states=read[owners],
            encoder_attention_mask=mask[owners],
            use_cache=False,
        )[0]
        written = labels != IGNORED
        embeddings, wanted = self.t5.get_output_embeddings().weight, labels[written]
        if not every_token:
            rivals = torch.cat([self._rivals.to(wanted.device), prompts[mask]]).unique()
            embeddings, wanted = embeddings[rivals], torch.searchsorted(rivals, wanted)
        with torch.autocast(wanted.device.type, enabled=False):
            logits = functional.linear(states[written].float() * self._scale, embeddings)
        surprise = functional.cross_entropy(logits, wanted, reduction="none")
        likelihoods = -surprise.new_zeros(labels.shape).masked_scatter(written, surprise).sum(1)
        return likelihoods[: len(rows)], likelihoods[len(rows) :]

    def _padded(self, numbers: list[list[int]]) -> torch.Tensor:
        padded = pad_sequence(
            [torch.tensor(row, dtype=torch.long) for row in numbers], batch_first=True, padding_value=IGNORED
        )
        return padded.to(self.t5.device)


def loss_of(model: torch.nn.Module, rows: Sequence[Row], mean_length: float) -> torch.Tensor:
    """Weighted cross-entropy, and direct preference optimisation's loss for the rows that have a loser."""
    targets, losers = model(rows)
    weights = targets.new_tensor([row.weight for row in rows])
    # Not the batch's own length: batches are sorted by it, and short texts would count for more.
    losses = -(weights * targets).sum() / mean_length
    if paired := [at for at, row in enumerate(rows) if row.loser]:
        gained = targets[paired] - losers - targets.new_tensor([rows[at].parent_margin for at in paired])
        preferred = functional.logsigmoid(PREFERENCE_SHARPNESS * gained)
        losses = losses - PREFERENCE_WEIGHT * (weights[paired] * preferred).sum()
    loss: torch.Tensor = losses / len(rows)
    return loss


@torch.no_grad()
def with_margins(model: torch.nn.Module, rows: Sequence[Row], size: int) -> list[Row]:
    """Noting the parent's preferences now saves keeping a second model."""
    noted = [row for row in rows if not row.loser]
    for batch in by_length([row for row in rows if row.loser], size, Random(0)):
        targets, losers = model(batch)
        margins = (targets - losers).tolist()
        noted += [row._replace(parent_margin=margin) for row, margin in zip(batch, margins, strict=True)]
    return noted


@torch.no_grad()
def loss_per_token(model: torch.nn.Module, rows: Sequence[Row], size: int) -> float:
    total = sum(-float(model(batch, every_token=True)[0].sum()) for batch in by_length(rows, size, Random(0)))
    return total / sum(len(row.target) for row in rows)
