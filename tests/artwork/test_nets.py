from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from copylift.errors import InputError
from copylift.nets import sfgan_training
from copylift.nets.processes import start_accelerator
from copylift.nets.sfgan_augment import augment, next_share
from copylift.nets.sfgan_captions import condense, weigh_words
from copylift.nets.sfgan_discriminator import Discriminator
from copylift.nets.sfgan_generator import Generator
from copylift.nets.sfgan_shape import NOISE, PUBLISHED, SENTENCE, WIDTHS, Shape
from copylift.nets.sfgan_step import Rivals
from copylift.nets.sfgan_training import Job, train_generator


def chance():
    return torch.Generator().manual_seed(0)


def job_of(shape, count, steps):
    images = torch.randint(256, (count, 3, shape.size, shape.size), generator=chance(), dtype=torch.uint8)
    sentences = torch.randn(count, SENTENCE, generator=chance()) / 2
    return Job(shape, images, sentences, torch.arange(count), steps, batch=4)


@pytest.mark.parametrize("size", WIDTHS)
@pytest.mark.parametrize("version", [1, 2])
def test_one_definition_serves_every_size(size, version):
    with torch.device("meta"):
        shape, sentences = Shape(size, WIDTHS[size], version), torch.zeros(2, SENTENCE)
        images, discriminator = Generator(shape)(torch.zeros(2, NOISE), sentences), Discriminator(shape)
        seen = discriminator(images)
    assert images.shape == (2, 3, size, size)
    assert discriminator.score(seen.features, sentences).shape == (2,)
    assert seen.parts is None if version == 1 else seen.parts.shape == (2, size // 2, size // 2, 1)


def test_the_published_model_takes_a_step_that_moves_every_layer():
    rivals, job = Rivals(PUBLISHED, start_accelerator(), 0), job_of(PUBLISHED, 2, 1)
    assert (rivals.generator.start.out_features, len(rivals.generator.stages)) == (512 * 4 * 4, 6)
    layers = {name: weight for name, weight in rivals.named_parameters() if name.endswith("weight")}
    before = {name: weight.detach().clone() for name, weight in layers.items()}
    rivals.step(job.images, job.sentences, chance())
    assert [name for name, weight in layers.items() if weight.equal(before[name])] == []
    assert all(weight.isfinite().all() for weight in layers.values())


def test_augmentation_changes_a_share_of_the_images_and_passes_gradients():
    images = torch.randn(200, 3, 8, 8, generator=chance()).requires_grad_()
    augmented = augment(images, 0.1, chance())
    changed = (augmented - images).abs().amax((1, 2, 3)) > 1e-4
    assert 0.2 < changed.float().mean() < 0.4
    augmented.sum().backward()
    assert (images.grad[changed].abs().sum((1, 2, 3)) > 0).all()
    assert next_share(0.1, called_real=1) > 0.1 > next_share(0.1, called_real=0.5)


def test_long_copy_is_cut_to_the_words_that_show():
    texts = ["fine red shirt", "fine blue shirt", "fine red shoes", "fine blue shoes"] * 5
    weights = weigh_words(texts, torch.tensor([[1.0, 0], [0, 0], [1, 1], [0, 1]] * 5))
    copy = "You will love these fine RED shoes, which are made to last for years."
    assert condense(copy, weights) == "red shoes"
    assert condense("Crimson clogs", weights) == "Crimson clogs"


@pytest.mark.parametrize("version", [1, 2])
def test_a_stopped_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, version):
    monkeypatch.setattr(sfgan_training, "CHECKPOINT_STEPS", 2)
    monkeypatch.setattr("copylift.nets.sfgan_augment.SURE_ENOUGH", -1)
    monkeypatch.setattr("copylift.nets.sfgan_augment.CHANGE", 0.2)
    job, steps = job_of(Shape(32, 4, version), 8, 4), []

    def stop_once(task, done, total):
        steps.append(done)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_generator(job, tmp_path / "resumed", tmp_path / "step", progress=stop_once, processes=1)
    train_generator(job, tmp_path / "resumed", tmp_path / "step", progress=stop_once, processes=1)
    with pytest.raises(InputError, match="reached step 4"):
        train_generator(replace(job, steps=3), tmp_path / "fewer", tmp_path / "step")
    train_generator(job, tmp_path / "whole", processes=1)
    assert steps[4:] == [2, 3]
    slack = 0.02 if torch.cuda.is_available() else 0  # a GPU adds in any order
    torch.testing.assert_close(
        load_file(tmp_path / "resumed"), load_file(tmp_path / "whole"), atol=slack, rtol=slack
    )


@pytest.mark.slow
def test_a_second_process_adds_its_own_batches(tmp_path, monkeypatch):
    if torch.cuda.device_count() == 1:
        pytest.skip("two processes cannot share one GPU")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    job, moves = job_of(Shape(32, 4), 8, 1), {}
    for name, steps, processes in (("start", 0, 1), ("one", 1, 1), ("two", 1, 2)):
        train_generator(replace(job, steps=steps), tmp_path / name, processes=processes)
        moves[name] = (
            load_file(tmp_path / name)["start.weight"] - load_file(tmp_path / "start")["start.weight"]
        )
    # Adam's first move is the gradient's sign. Half of the batch is the same, so most signs are.
    assert 0.55 < (moves["one"].sign() == moves["two"].sign()).float().mean() < 0.9
