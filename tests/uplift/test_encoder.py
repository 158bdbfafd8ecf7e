import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.nets.encoder import CachingEncoder, Encoder
from copylift.uplift.phrases import MOST_PHRASES, phrases
from tests.uplift.shop_counts import encoder

TEXTS = ["A mug.", "A sturdy mug that holds tea, coffee or soup, and has a wide handle.", "杯子 ☕", ""]


def test_a_text_is_read_alike_whatever_its_neighbours():
    together = Encoder.encode(encoder(), [*TEXTS, *(f"A mug {number}" for number in range(50))])
    alone = np.concatenate([Encoder.encode(encoder(), [text]) for text in TEXTS])
    assert together[: len(TEXTS)] == pytest.approx(alone, abs=2e-3)


def test_the_end_of_a_text_longer_than_the_window_is_read():
    start = "A plain mug for tea. " * 60
    one, other = encoder().encode([start + "It is cracked. " * 30, start + "Everyone loves it! " * 30])
    assert one @ other < 0.98


def test_a_saved_cache_spares_reading_again_and_a_damaged_one_is_ignored(tmp_path, monkeypatch):
    file, first, second = (
        tmp_path / "cache",
        CachingEncoder(encoder().folder),
        CachingEncoder(encoder().folder),
    )
    read = []
    monkeypatch.setattr(
        CachingEncoder, "_read", lambda _, texts, __: read.append(texts) or np.eye(4)[: len(texts)]
    )
    file.write_text("cut off")
    first.load(file)
    vectors = first.encode(["a", "b", "a"])
    first.save(file)
    second.load(file)
    assert (second.encode(["c", "b"])[1] == vectors[1]).all()
    assert read == [["a", "b"], ["c"]]


@given(st.text(" \n.,!ab。’\x1c", min_size=1, max_size=400).filter(str.strip))
def test_phrases_hold_every_word_once_and_in_order(text):
    spans = phrases(text)
    assert len(spans) <= MOST_PHRASES
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())
