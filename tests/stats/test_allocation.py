import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from copylift.stats.allocation import FLOOR, STEPS, by_thompson, evenly


def texts(*beliefs, product="p", views=100):
    """The first is live."""
    return pl.DataFrame(beliefs, {"effect": pl.Float64, "effect_sd": pl.Float64}, orient="row").with_columns(
        product_id=pl.lit(product),
        copy_id=pl.format(product + "-{}", pl.int_range(pl.len()).cast(str).str.zfill(2)),
        is_live=pl.int_range(pl.len()) == 0,
        views=views,
    )


beliefs = st.lists(st.tuples(st.floats(-3, 3), st.floats(0, 2)), min_size=1, max_size=34)


@given(st.lists(beliefs, min_size=1, max_size=4))
def test_probabilities_are_whole_steps_above_a_floor_that_sum_to_one(products):
    candidates = pl.concat(texts(*each, product=f"p{number}") for number, each in enumerate(products))
    for allotted in (by_thompson(candidates, 0), evenly(candidates)):
        assert allotted["is_live"].sum() == len(products)
        for (_,), own in allotted.group_by("product_id"):
            steps = own["probability"] * STEPS
            assert steps.to_list() == pytest.approx(steps.round().to_list())
            assert steps.round().sum() == STEPS
            assert own["probability"].min() >= min(FLOOR, 0.5 / own.height) - 1 / STEPS


def test_the_chance_of_being_best_is_the_posteriors():
    allotted = by_thompson(texts((0, 0.1), (0.1, 0.2)), 0)
    assert allotted["chance_best"][1] == pytest.approx(norm.cdf(0.1 / 0.05**0.5), abs=0.03)


def test_traffic_goes_to_the_leader_and_its_rival_and_a_clear_loser_retires():
    allotted = by_thompson(texts((-0.5, 0.05), (0.3, 0.1), (0.15, 0.1), (0.05, 0.1), (-0.5, 0.05)), 0)
    live, leader, rival, outsider = allotted["probability"]
    assert live == pytest.approx(FLOOR, abs=0.002)
    assert 0.5 > leader > rival > 0.3 > outsider > FLOOR


def test_a_text_that_nobody_has_seen_is_not_retired_on_the_models_word():
    assert by_thompson(texts((0.5, 0.05), (-0.5, 0.05), views=0), 0).height == 2
