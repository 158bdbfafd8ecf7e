"""Each check passes on a planted effect, and fails on data built to fail it."""

import numpy as np
import polars as pl
import pytest

from copylift.uplift.causal import check_scores

TEXTS = 3


def scored(products, effect, seed=0, weeks=2, views=2000):
    """A text has the same hidden quality every week, which must not pass for an effect of its score."""
    chance = np.random.default_rng(seed)
    score, quality = chance.normal(size=(2, products * TEXTS))
    text = np.tile(np.arange(products * TEXTS), weeks)
    rate = chance.lognormal(-3.5, 0.6, products)[text // TEXTS] * np.exp(effect * score + 0.1 * quality)[text]
    return pl.DataFrame(
        {
            "product_row": text // TEXTS,
            "text_row": text,
            "comparison": np.arange(len(text)) // TEXTS,
            "views": views,
            "sales": chance.poisson(views * rate),
            "score": score[text],
        }
    )


def failed(rows, observational=False):
    return {check.name for check in check_scores(rows, observational, seed=0).checks if not check.passed}


def test_a_planted_effect_is_recovered_and_passes():
    report = check_scores(scored(200, 0.15), observational=True, seed=0)
    assert report.effect == pytest.approx(0.15, abs=0.02)
    assert [check.passed for check in report.checks] == [True] * 4


@pytest.mark.parametrize("effect", [0.0, -0.15])
def test_useless_or_backward_scores_fail_the_placebo(effect):
    assert "placebo" in failed(scored(200, effect))


def test_an_effect_that_one_product_carries_fails_the_subsets():
    odd = pl.col("text_row") == 2
    rows = scored(40, 0.0, views=500).with_columns(
        score=pl.when(odd).then(8.0).otherwise("score"),
        sales=pl.when(odd).then(pl.col("sales") * 30).otherwise("sales"),
    )
    assert "subsets" in failed(rows)


def test_an_estimate_that_noise_can_move_fails_the_random_common_cause():
    assert "random common cause" in failed(scored(11, 0.0, views=200))


def test_a_faint_observational_effect_fails_on_a_hidden_confounder_alone():
    assert failed(scored(2000, 0.007), observational=True) == {"hidden confounder"}


def test_too_few_texts_are_not_passed():
    assert failed(scored(5, 0.5)) == {"comparisons"}
