import numpy as np
import polars as pl
import pytest

from copylift.stats.off_policy import evaluate

RPM = {"live": 0.05, "good": 0.06, "poor": 0.03}
CHANCES = {1: [1 / 3] * 3, 2: [0.1, 0.8, 0.1]}
SEASON = {1: 0.5, 2: 1.5}


def traffic(seed, visitors=3000, served=CHANCES):
    """The good text is shown most in the better period, and a few visitors return often and buy readily."""
    chance, parts = np.random.default_rng(seed), []
    keen = np.where(np.arange(visitors) % 10 == 0, 5.5, 0.5)
    for period, logged in CHANCES.items():
        text = chance.choice(3, visitors, p=served[period])
        views = 1 + chance.poisson(np.where(keen > 1, 5, 0.2))
        sales = chance.poisson(views * keen * SEASON[period] * np.array(list(RPM.values()))[text])
        columns = {"copy_id": pl.Series(list(RPM)).gather(text), "probability": np.array(logged)[text]}
        rows = pl.DataFrame({"visitor_id": np.arange(visitors), "views": views, "sales": sales} | columns)
        parts.append(rows.with_columns(exploration_period=period, product_id=pl.lit("p")))
    return pl.concat(parts)


def policy(chosen, rpm=0.1):
    rows = [
        (period, "p", text, chance, float(text == chosen), float(text == "live"))
        for period, chances in CHANCES.items()
        for text, chance in zip(RPM, chances, strict=True)
    ]
    names = ["exploration_period", "product_id", "copy_id", "probability", "chosen", "live"]
    return pl.DataFrame(rows, names, orient="row").with_columns(
        pl.col("exploration_period").cast(pl.Int32), rpm=rpm
    )


def test_intervals_cover_the_truth_under_a_wrong_model_and_changing_probabilities():
    backwards = pl.col("copy_id").replace_strict({"live": 0.2, "good": 0.1, "poor": 0.3})
    values = [evaluate(traffic(seed), policy("good", backwards)) for seed in range(120)]
    assert 0.9 <= np.mean([value.interval[0] < 0.2 < value.interval[1] for value in values]) <= 0.99
    assert np.median([value.lift for value in values]) == pytest.approx(0.2, abs=0.05)
    assert min(value.weights_p for value in values) > 0.0001


def test_the_effective_sample_is_that_of_the_side_shown_least():
    seen = traffic(0, 20_000).filter(exploration_period=2)
    shown_least = seen.filter(copy_id="live").height
    assert evaluate(seen, policy("good")).effective_visitors == pytest.approx(shown_least)


def test_the_live_copy_is_worth_exactly_itself():
    value = evaluate(traffic(0), policy("live"))
    assert (value.lift, value.interval) == (0, (0, 0))


def test_a_period_that_could_not_show_the_chosen_text_does_not_count():
    retired = policy("poor").filter((pl.col("copy_id") != "poor") | (pl.col("exploration_period") == 1))
    seen = traffic(0)
    assert evaluate(seen, retired).views == seen.filter(exploration_period=1)["views"].sum()


def test_a_withdrawn_text_biases_nothing_and_is_not_taken_for_a_cache():
    kept = pl.col("copy_id") != "poor"
    backwards = pl.col("copy_id").replace_strict({"live": 0.1, "good": 0.2, "poor": 0.3})
    value = evaluate(traffic(0, 100_000).filter(kept), policy("good", backwards).filter(kept))
    assert value.interval[0] < 0.2 < value.interval[1] < 0.3
    assert value.weights_p > 0.01


def test_a_period_that_shows_one_text_under_two_probabilities_does_not_count():
    adopted = pl.when(exploration_period=2, copy_id="poor").then(pl.lit("live")).otherwise("copy_id")
    seen = traffic(0).with_columns(copy_id=adopted)
    twice = policy("good").with_columns(copy_id=adopted).with_columns(live=pl.col("copy_id") == "live")
    assert evaluate(seen, twice).views == seen.filter(exploration_period=1)["views"].sum()


def test_no_sales_give_no_estimate():
    assert evaluate(traffic(0).with_columns(sales=0), policy("good")) is None
    assert evaluate(traffic(0).clear(), policy("good")) is None
