from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from copylift.nets import seq_training
from copylift.nets.seq_adversary import advantages, draw
from copylift.nets.seq_decoding import Search, sample, search
from copylift.nets.seq_generator import Design
from copylift.nets.seq_model import SequenceModel
from copylift.nets.seq_pieces import join, split
from copylift.nets.seq_training import Schedule, Trainer, train
from copylift.nets.seq_vocabulary import END, PAD, Source, Vocabulary
from tests.titles.samples import keyword_pairs, title_pairs

GREEDY = Search(beam=1)


def small(network, **more):
    return Design(network, embedding=24, hidden=48, **more)


@pytest.fixture(scope="module")
def copywriter():
    pairs = [(Source(keywords=keywords), text) for keywords, text in keyword_pairs(200)]
    return train(pairs, small("cross-gru"), Schedule(90, 1, batch=16))[0]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text())
def test_pieces_lose_nothing(text):
    assert join(split(text)) == " ".join(text.split())


def test_a_lesson_spells_its_target_but_for_what_could_not_be_known():
    vocabulary = Vocabulary.learn([(Source(f"tv {n} 👍🏽"), f"TV {n} 3.1GHz Box") for n in range(9)])
    source = Source("straße kd43xf85 µ 👍🏽 黑色")
    row = vocabulary.teach(source, "Straße KD43XF85 3.1GHz µ 👍🏽 黑色Box Tray")
    assert vocabulary.spell(row, row.tokens, row.styles) == "Straße KD43XF85 µ 👍🏽 黑色Box"
    assert not any(map(str.isdigit, vocabulary.words[: vocabulary.writable - 3]))


def test_cross_gru_uses_keywords_that_it_has_never_seen(copywriter):
    source = Source(keywords=("Østerby™", "kettle", "red", "glass lid"))
    assert copywriter.write([source], Search())[0][0] == "This red kettle by Østerby™ has a glass lid."


def test_the_order_of_keywords_changes_no_probability(copywriter):
    keywords, text = next(keyword_pairs(1, seed=5))
    rows = [copywriter.vocabulary.teach(Source(keywords=order), text) for order in permutations(keywords)]
    likelihoods = copywriter.generator(copywriter.batch(rows))[0]
    assert torch.allclose(likelihoods, likelihoods[:1], atol=1e-5)


def test_beam_search_ranks_by_penalised_likelihood(copywriter):
    row = copywriter.vocabulary.read(Source(keywords=("kettle", "red")))
    (found,) = search(copywriter.generator, copywriter.batch([row]), Search())
    taught = copywriter.batch([row._replace(tokens=[*tokens, END]) for tokens, _ in found])
    ranks = copywriter.generator(taught)[0].sum(1) / (taught.tokens != PAD).sum(1) ** 1.3
    assert len(found) == 4
    assert (ranks[:-1] > ranks[1:]).all()


@pytest.mark.parametrize("network", ["mm-gan", "cross-gru", "attention-gru"])
def test_a_text_is_the_same_whatever_shares_its_batch(network):
    torch.manual_seed(0)
    pairs = list(keyword_pairs(30))
    sets = [keywords[: 1 + at % 4] for at, (keywords, _) in enumerate(pairs[:5])]
    sources = [Source(" ".join(own)) if network == "mm-gan" else Source(keywords=own) for own in sets]
    model = SequenceModel(Vocabulary.learn([(Source(keywords=k), text) for k, text in pairs]), small(network))
    how = Search(most_tokens=7)
    assert model.write(sources, how) == [model.write([source], how)[0] for source in sources]


def test_roll_outs_go_on_from_their_prefixes(copywriter):
    batch = copywriter.batch(
        [copywriter.vocabulary.teach(Source(keywords=k), t) for k, t in keyword_pairs(2)]
    )
    owners, prefixes = torch.tensor([1, 0, 1]), batch.tokens[[1, 0, 1]]
    prefixes[0, 3:], prefixes[1] = PAD, PAD
    texts = sample(copywriter.generator, batch, owners, prefixes, 30)
    assert texts[0, :3].tolist() == batch.tokens[1, :3].tolist()
    assert texts[2][texts[2] != PAD].tolist() == batch.tokens[1].tolist()
    assert (texts == END).sum(1).tolist() == [1, 1, 1]


class Liking(torch.nn.Module):
    """A discriminator that believes any text that holds one token."""

    def __init__(self, token):
        super().__init__()
        self.token, self.idle = token, torch.nn.Parameter(torch.zeros(()))

    def forward(self, batch, texts):
        liked = (texts == self.token).any(1).float()
        return 9 * torch.stack([1 - liked, liked], 1)

    def beliefs_in_the_truth(self, batch, drawn):
        return self.idle * 0


def test_reinforce_moves_the_generator_towards_what_the_discriminator_believes(monkeypatch):
    pairs = [(Source("left right"), side) for side in ("left", "right")] * 16
    trainer = Trainer(pairs, small("mm-gan"), Schedule(25, 25, batch=32))
    trainer.imitate()
    model = trainer.model
    batch = model.batch([model.vocabulary.teach(*pairs[1])] * 400)
    liking = Liking(int(batch.tokens[0, 0]))
    drawn = draw(model.generator, batch)
    gains, is_liked = advantages(model.generator, liking, batch, drawn)[:, 0], drawn[:, 0] == liking.token
    assert 0.35 < is_liked.float().mean() < 0.65
    assert gains[is_liked].mean() > 0.3 > -0.3 > gains[drawn[:, 0] == liking.token - 1].mean()
    monkeypatch.setattr(seq_training, "Discriminator", lambda _: liking)
    monkeypatch.setattr(seq_training, "ADVERSARIAL_RATE", 2e-3)
    monkeypatch.setattr(seq_training, "_surprise", lambda *_: 0)
    trainer.compete()
    assert (draw(model.generator, batch)[:, 0] == liking.token).float().mean() > 0.8


def test_adversarial_steps_that_score_worse_are_undone():
    pairs, seen = [(Source(long), short) for long, short in title_pairs(20)], []

    def judge(model):
        seen.append(model.generator.words.weight.clone())
        return -len(seen)

    model, scores = train(pairs, small("mm-gan"), Schedule(2, 1), judge)
    assert not scores.adversarial_kept
    assert torch.equal(model.generator.words.weight, seen[0])
    assert not torch.equal(*seen)


def test_long_texts_get_fewer_steps():
    schedule = Schedule(6000, 150)
    assert schedule.bounded(20) == schedule
    assert schedule.bounded(125) == Schedule(1500, 38)


def test_tags_and_the_image_reach_the_title():
    dark, light = np.eye(2, dtype=np.float32) * 4
    looks = [(dark, "Black"), (light, "White")]
    pairs = [
        (Source(long, tags, image), f"{colour} {tags.title()}")
        for long, _ in title_pairs(6)
        for tags in ("men", "women", "boys", "girls", "kids")
        for image, colour in looks
    ]
    model, _ = train(pairs, small("mm-gan", image=2), Schedule(80, 0, batch=16))
    source = Source("vika kettle", "women", dark)
    written = model.write([source, replace(source, tags="boys", image=light)], GREEDY)
    assert written == [["Black Women"], ["White Boys"]]
