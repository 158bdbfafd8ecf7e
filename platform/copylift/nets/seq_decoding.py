"""Writing with a generator, many texts at once: by beam search, or by sampling."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from copylift.nets.seq_generator import Batch, Generator, take
from copylift.nets.seq_vocabulary import END, MOST_TOKENS, PAD

UNREPEATED = 4
"""No run of this many tokens is written twice."""

Written = tuple[list[int], list[int]]
"""Tokens, and their styles."""


@dataclass(frozen=True)
class Search:
    beam: int = 4
    length_penalty: float = 1.3
    most_tokens: int = MOST_TOKENS


@torch.no_grad()
def search(generator: Generator, batch: Batch, how: Search) -> list[list[Written]]:
    """Each source's texts, best first by log likelihood over length to the power of the penalty."""
    device, beam = batch.copies.device, how.beam
    memory, state = generator.start(batch)
    owners = torch.arange(len(batch.copies), device=device)
    found: list[list[Written]] = [[] for _ in batch.copies]
    if beam > 1:
        memory, state = (take(parts, owners.repeat_interleave(beam)) for parts in (memory, state))
    totals = pad(torch.zeros(len(owners), 1, device=device), (0, beam - 1), value=-torch.inf).flatten()
    tokens = torch.full((len(totals), 1), END, device=device)
    styles, lengths = tokens[:, :0], torch.zeros_like(totals)
    has_ended = torch.zeros_like(totals, dtype=torch.bool)

    for step in range(how.most_tokens + 1):
        state = generator.step(memory, state, tokens[:, -1])
        styles = torch.cat([styles, generator.style(state.output).argmax(1, keepdim=True)], 1)
        chances = _without_repeats(generator.chances(memory, state), tokens)
        chances[has_ended | (step == how.most_tokens)] = 0
        chances[:, END] = torch.where(has_ended, 1, chances[:, END].clamp(min=1e-30)) if step else 0
        best, words = chances.topk(beam) if beam > 1 else chances.max(1, keepdim=True)
        grown, lengths = totals.unsqueeze(1) + best.log(), lengths + ~has_ended
        ranks = (grown / lengths.unsqueeze(1) ** how.length_penalty).view(len(owners), -1).topk(beam).indices
        chosen = (ranks + beam * beam * torch.arange(len(owners), device=device).unsqueeze(1)).flatten()
        parents, totals = chosen // beam, grown.flatten()[chosen]
        tokens = torch.cat([tokens[parents], words.flatten()[chosen].unsqueeze(1)], 1)
        styles, lengths = styles[parents], lengths[parents]
        has_ended = (tokens[:, -1] == END) | totals.isinf()

        is_done = has_ended.view(-1, beam).all(1).repeat_interleave(beam)
        if is_done.any():
            kept = is_done & totals.isfinite()
            parts = (owners.repeat_interleave(beam), tokens[:, 1:], styles[:, 1:])
            for owner, said, styled in zip(*(part[kept].tolist() for part in parts), strict=True):
                found[owner].append((said[: said.index(END)], styled))
            going = (~is_done).nonzero().squeeze(1)
            if not len(going):
                break
            owners, memory = owners[~is_done[::beam]], take(memory, going)
            parents, totals, tokens, styles, lengths, has_ended = (
                part[going] for part in (parents, totals, tokens, styles, lengths, has_ended)
            )
        state = take(state, parents)
    return found


def _without_repeats(chances: Tensor, tokens: Tensor) -> Tensor:
    if tokens.shape[1] <= UNREPEATED:
        return chances
    runs = tokens.unfold(1, UNREPEATED, 1)
    would_repeat = (runs[:, :, :-1] == tokens[:, None, 1 - UNREPEATED :]).all(2)
    return chances.scatter_(1, runs[:, :, -1] * would_repeat, 0)


@torch.no_grad()
def sample(generator: Generator, batch: Batch, owners: Tensor, prefixes: Tensor, most_tokens: int) -> Tensor:
    """A text for each of `owners`, rows of the batch, that goes on from its prefix. Both are padded."""
    memory, state = (take(parts, owners) for parts in generator.start(batch))
    texts = pad(prefixes, (0, most_tokens - prefixes.shape[1]))
    going = torch.arange(len(owners), device=owners.device)
    token = torch.full_like(going, END)
    for step in range(most_tokens):
        state, token = generator.step(memory, state, token), texts[going, step]
        free = (token == PAD).nonzero().squeeze(1)
        # Several times quicker than `multinomial`, which draws a number for every word.
        sums = generator.chances(take(memory, free), take(state, free)).cumsum(1)
        token[free] = torch.searchsorted(sums, (1 - torch.rand_like(sums[:, :1])) * sums[:, -1:]).squeeze(1)
        texts[going, step] = token
        if (token == END).any():
            left = (token != END).nonzero().squeeze(1)
            if not len(left):
                return texts[:, : step + 1]
            memory, state, token, going = take(memory, left), take(state, left), token[left], going[left]
    return texts
