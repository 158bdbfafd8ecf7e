"""Training a generator: by maximum likelihood, then against a discriminator with REINFORCE."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from statistics import fmean

import torch
from torch import Tensor, nn

from copylift.nets.precision import has_fast_bfloat16
from copylift.nets.seq_adversary import Discriminator, advantages, draw
from copylift.nets.seq_generator import Batch, Design, Generator, take
from copylift.nets.seq_model import SequenceModel
from copylift.nets.seq_vocabulary import END, PAD, Row, Source, Vocabulary
from copylift.progress import Progress, silent

RATE, ADVERSARIAL_RATE, DISCRIMINATOR_RATE = 5e-3, 1e-4, 3e-3
SORTED_BATCHES = 32
MOST_WORK = 12e6
"""The sum of `_cost` over all that is shown to a network."""
ROLLED_OUT = 16
"""The texts of a batch that REINFORCE learns from."""

Pairs = Sequence[tuple[Source, str]]


@dataclass(frozen=True)
class Schedule:
    steps: int
    adversarial_steps: int
    batch: int = 64
    seed: int = 0

    def bounded(self, cost: float) -> "Schedule":
        """Long texts get fewer steps, so that no training takes much longer than another."""
        share = min(1, MOST_WORK / (self.steps * self.batch * cost))
        return replace(
            self, steps=round(share * self.steps), adversarial_steps=round(share * self.adversarial_steps)
        )


@dataclass(frozen=True)
class Scores:
    steps: int
    before_adversarial: float | None
    """On held-out pairs, where there are any."""
    after_adversarial: float | None
    adversarial_kept: bool


def train(
    pairs: Pairs,
    design: Design,
    schedule: Schedule,
    judge: Callable[[SequenceModel], float] | None = None,
    progress: Progress = silent,
) -> tuple[SequenceModel, Scores]:
    """The adversarial steps are undone if the judge then scores the model lower."""
    trainer = Trainer(pairs, design, schedule, progress)
    model = trainer.model
    trainer.imitate()
    before = judge(model) if judge else None
    if not trainer.schedule.adversarial_steps:
        return model, Scores(trainer.schedule.steps, before, None, False)
    imitating = deepcopy(model.generator.state_dict())
    trainer.compete()
    after = judge(model) if judge else None
    if is_worse := before is not None and after is not None and after < before:
        model.generator.load_state_dict(imitating)
    return model, Scores(trainer.schedule.steps, before, after, not is_worse)


class Trainer:
    def __init__(self, pairs: Pairs, design: Design, schedule: Schedule, progress: Progress = silent) -> None:
        torch.manual_seed(schedule.seed)
        vocabulary = Vocabulary.learn(pairs)
        self.model = SequenceModel(vocabulary, design)
        self._progress = progress
        self._rows = [vocabulary.teach(source, target) for source, target in pairs]
        self.schedule = schedule.bounded(fmean(map(_cost, self._rows)))
        self._batches = self._shuffled(Random(schedule.seed))
        self._optimizer = torch.optim.AdamW(
            self.model.generator.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True
        )

    def imitate(self) -> None:
        generator, steps = self.model.generator.train(), self.schedule.steps
        for step, batch in enumerate(islice(self._batches, steps)):
            self._progress("Learning from the examples", step, steps)
            with self._precision():
                loss = _surprise(generator, batch)
            _descend(loss, self._optimizer, RATE * min((step + 1) / (1 + steps // 25), 1 - step / steps))
        generator.eval()

    def compete(self) -> float:
        """The discriminator has as many steps alone first. It returns its accuracy after those."""
        generator, steps = self.model.generator, self.schedule.adversarial_steps
        discriminator = Discriminator(self.model.vocabulary).to(self.model.device)
        optimizer = torch.optim.AdamW(discriminator.parameters(), fused=True)
        accuracies = []
        for step, batch in enumerate(islice(self._batches, 2 * steps)):
            self._progress("Training against the discriminator", step, 2 * steps)
            with self._precision():
                drawn = draw(generator, batch)
            beliefs = discriminator.beliefs_in_the_truth(batch, drawn)
            _descend(-beliefs.mean(), optimizer, DISCRIMINATOR_RATE)
            if step >= steps:
                accuracies.append(float((beliefs.exp() > 0.5).float().mean()))
                with self._precision():
                    regret = self._regret(discriminator, batch, drawn)
                self.refine(regret, batch)
        return fmean(accuracies)

    def refine(self, regret: Tensor | float = 0.0, batch: Batch | None = None) -> None:
        """An adversarial step. The examples stay in its loss, and without a regret they are all of it."""
        with self._precision():
            loss = regret + _surprise(self.model.generator.train(), batch or next(self._batches))
        _descend(loss, self._optimizer, ADVERSARIAL_RATE)
        self.model.generator.eval()

    def _regret(self, discriminator: Discriminator, batch: Batch, drawn: Tensor) -> Tensor:
        """REINFORCE's loss, without dropout, as the texts were drawn."""
        some = torch.arange(min(ROLLED_OUT, len(drawn)), device=drawn.device)
        batch, drawn, generator = take(batch, some), drawn[some], self.model.generator
        gains = advantages(generator, discriminator, batch, drawn)
        for layer in generator.modules():
            layer.training = isinstance(layer, nn.RNNBase)  # cuDNN's give gradients only so
        likelihoods: Tensor = generator(batch._replace(tokens=drawn))[0]
        return -(gains * likelihoods).sum() / len(drawn)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=has_fast_bfloat16())

    def _shuffled(self, chance: Random) -> Iterator[Batch]:
        """Endless batches that need little padding."""
        size = self.schedule.batch
        while True:
            rows = chance.sample(self._rows, len(self._rows))
            for start in range(0, len(rows), size * SORTED_BATCHES):
                pool = sorted(rows[start : start + size * SORTED_BATCHES], key=_cost)
                batches = [pool[at : at + size] for at in range(0, len(pool), size)]
                yield from map(self.model.batch, chance.sample(batches, len(batches)))


def _cost(row: Row) -> int:
    return 3 * len(row.tokens) + len(row.copies)


def _surprise(generator: Generator, batch: Batch) -> Tensor:
    """For each text, and not each token: batches are sorted by length."""
    likelihoods, styles = generator(batch)
    is_word = (batch.tokens[:, :-1] != PAD) & (batch.tokens[:, :-1] != END)
    of_styles = nn.functional.cross_entropy(styles[is_word], batch.styles[is_word], reduction="sum")
    loss: Tensor = (of_styles - likelihoods.sum()) / len(likelihoods)
    return loss


def _descend(loss: Tensor, optimizer: torch.optim.Optimizer, rate: float) -> None:
    (group,) = optimizer.param_groups
    group["lr"] = rate
    loss.backward()
    nn.utils.clip_grad_norm_(group["params"], 5.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad()
