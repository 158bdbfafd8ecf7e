"""On whatever device there is, with a model built from a config."""

import dataclasses
from collections import Counter

import pytest
from safetensors.torch import load_file

from copylift.nets import t5_training
from copylift.nets.t5_decoding import Decoder
from copylift.nets.t5_examples import Example, Job
from copylift.nets.t5_training import fine_tune

MEET, TRY = "Meet <0>.", "Try <1>!"


@pytest.fixture
def job(tiny_t5):
    examples = [Example("<0> boot", MEET), Example("<0> boot", TRY)] * 240
    return Job(tiny_t5, examples, [], learning_rate=0.1)


def share_of(text, folder):
    (texts,) = Decoder(folder, seed=0).sample(["<0> boot"], 200)
    return Counter(texts)[text] / 200


def test_texts_are_learnt_in_proportion_to_their_weights(job, tmp_path):
    weighted = [dataclasses.replace(e, weight=3.0 if e.target == MEET else 1.0) for e in job.examples]
    fine_tune(dataclasses.replace(job, examples=weighted), tmp_path)
    assert share_of(MEET, tmp_path) == pytest.approx(0.77, abs=0.12)
    assert share_of(TRY, tmp_path) == pytest.approx(0.23, abs=0.12)


def test_a_loser_becomes_less_likely(job, tmp_path):
    fine_tune(job, tmp_path / "parent")
    rejections = [Example("<0> boot", "", loser=TRY)] * 80
    fine_tune(Job(tmp_path / "parent", rejections, [], 0.01), tmp_path / "child")
    assert share_of(TRY, tmp_path / "child") < share_of(TRY, tmp_path / "parent") - 0.2


def test_training_stops_once_held_out_products_gain_nothing(job, tmp_path, monkeypatch):
    monkeypatch.setattr(t5_training, "FEWEST_STEPS_A_LOOK", 5)
    unrelated = [Example("<0> boot", "You will love a round toe")]
    tuned = fine_tune(dataclasses.replace(job, held_out=unrelated), tmp_path)
    assert tuned.stopped_early
    assert tuned.steps < 40


def test_a_killed_run_goes_on_to_the_same_weights(job, tmp_path, monkeypatch):
    monkeypatch.setattr(t5_training, "CHECKPOINT_SECONDS", 0)
    job, checkpoint, steps = dataclasses.replace(job, examples=job.examples[:64]), tmp_path / "checkpoint", []

    def die_once(task, done, total):
        steps.append(done)
        if steps == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fine_tune(job, tmp_path / "resumed", checkpoint, die_once)
    fine_tune(job, tmp_path / "resumed", checkpoint, die_once)
    fine_tune(job, tmp_path / "whole")

    assert steps[5:9] == [4, 5, 6, 7]
    assert not checkpoint.exists()
    resumed, whole = (load_file(tmp_path / name / "model.safetensors") for name in ("resumed", "whole"))
    assert all(resumed[name].allclose(whole[name], atol=1e-5) for name in whole)


@pytest.mark.slow
def test_two_processes_learn_what_one_does(job, tmp_path):
    if t5_training.torch.cuda.device_count() == 1:
        pytest.skip("two processes cannot share one GPU")
    job = dataclasses.replace(job, held_out=job.examples[:2])
    one, two = (fine_tune(job, tmp_path / str(count), processes=count) for count in (1, 2))
    assert two.steps == one.steps
    assert two.held_out_loss == pytest.approx(one.held_out_loss, abs=0.03)
    assert share_of(MEET, tmp_path / "2") > 0.3
