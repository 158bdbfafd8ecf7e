from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.catalog.queue import Selection, count_queue
from copylift.catalog.review import Decision, decide, decide_all
from copylift.catalog.sampling import draw_sample, read_sample, set_threshold
from copylift.errors import InputError, NotReadyError
from copylift.stats.sampling import least_good_share, smallest_sample
from tests.review.conftest import FIRST, SECOND


def test_known_bounds():
    assert smallest_sample(10**6, 0.95, 0) == 59
    assert least_good_share(10**6, 300, 3) == pytest.approx(0.9744, abs=1e-4)  # Clopper and Pearson's
    assert least_good_share(20, 20, 1) == 0.95


@given(st.integers(1, 25), st.integers(0, 25), st.integers(1, 25))
def test_the_bound_overstates_a_batch_at_most_one_time_in_twenty(batch, bad, drawn):
    bad, drawn = min(bad, batch), min(drawn, batch)
    wrong = sum(
        comb(bad, faults) * comb(batch - bad, drawn - faults)
        for faults in range(max(0, drawn - batch + bad), min(bad, drawn) + 1)
        if least_good_share(batch, drawn, faults) > (batch - bad) / batch
    )
    assert 20 * wrong <= comb(batch, drawn)


@pytest.fixture
def drawn(desk):
    desk.stock(200)
    desk.offer(FIRST, products=[f"p{number}" for number in range(200)])
    desk.do(set_threshold, 0.8, "owner")
    with pytest.raises(InputError, match="Draw at least 13"):
        desk.do(draw_sample, "ana", size=12)
    sample = desk.do(draw_sample, "ana")
    desk.offer(SECOND)
    return sample.sample_id, [item.copy_id for item in desk.items(sample_id=sample.sample_id)]


def test_a_sample_that_clears_approves_its_batch_and_nothing_newer(desk, drawn):
    sample_id, ids = drawn
    desk.do(decide, [Decision(key, "reject" if key in ids[:3] else "approve") for key in ids[:-1]], "ana")
    desk.do(decide_all, Selection(sample_id=sample_id), "approve", "ana")
    assert desk.do(read_sample, sample_id).unread == 1

    desk.decide(ids[-1], "approve")
    sample = desk.do(read_sample, sample_id)
    assert (sample.outcome, sample.faults, sample.bound >= 0.8) == ("approved", 3, True)
    assert desk.do(count_queue, Selection("approved")) == 197
    assert [item.text for item in desk.items("waiting")] == [SECOND]


def test_a_failed_batch_waits_and_cannot_be_drawn_until_it_passes(desk, drawn):
    sample_id, ids = drawn
    desk.decide(ids[0], "edit", text="A fine red linen tee.")
    desk.do(decide, [Decision(key, "reject") for key in ids[1:5]], "ana")
    assert desk.do(read_sample, sample_id).outcome == "failed"
    desk.do(decide, [Decision(key, "approve") for key in ids[1:]], "ana")
    assert desk.do(count_queue) == 201 - len(ids)
    assert desk.do(draw_sample, "ana").batch == 1
    with pytest.raises(NotReadyError, match="cannot be drawn again"):
        desk.do(draw_sample, "ana")
