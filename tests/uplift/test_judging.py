import numpy as np
import polars as pl
import pytest

from copylift.uplift.judging import calibration, gain_curve, judge

TEXTS = pl.DataFrame(
    {"product_id": list("aabb"), "views": 100, "sales": [1, 3, 10, 30], "good": [0, 1, 0, 2], "flat": 0}
)


def test_a_ranking_is_judged_within_products_and_ties_count_half():
    assert (judge(TEXTS, "good").top_lift, judge(TEXTS, "good").pairs_in_order) == pytest.approx((0.5, 1))
    assert (judge(TEXTS, "flat").top_lift, judge(TEXTS, "flat").pairs_in_order) == pytest.approx((0, 0.5))


def test_the_gain_curve_takes_the_most_promising_products_first_and_tied_ones_together():
    assert [point["lift"] for point in gain_curve(TEXTS, "good")[::5]] == pytest.approx([0, 10 / 22, 0.5])
    tied = gain_curve(TEXTS.with_columns(pl.col("good").clip(0, 1)), "good")
    assert [point["lift"] for point in tied[::5]] == pytest.approx([0, 0.25, 0.5])


def test_calibration_weighs_texts_by_their_views():
    rpm, views = np.array([0.02, 0.02, 0.05]), np.array([100, 300, 100])
    assert calibration(rpm, views, rpm * views, np.array([4, 0, 7])) == [
        pytest.approx({"predicted": 0.02, "observed": 0.01}),
        pytest.approx({"predicted": 0.05, "observed": 0.07}),
    ]
