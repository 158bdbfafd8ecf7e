import numpy as np
import pytest

from copylift.nets.rpm_contrasts import Noise, Sales, measure
from copylift.uplift.posterior import UNTRIED, Posterior, with_own_sales


def traffic(chance, *, texts=4, products=1500, spread=0.15, sales_a_text=40):
    """Uneven shares that change between three periods of unlike RPM. One order in five is of two units."""
    effects = chance.normal(0, spread, products * texts)
    text = np.tile(np.arange(len(effects)), 3)
    comparison = np.arange(len(text)) // texts
    views = 1 + chance.dirichlet([1] * texts, 3 * products).ravel() * texts * sales_a_text * 10
    orders = chance.poisson(
        views * chance.lognormal(-3.5, 0.5, 3 * products)[comparison] * np.exp(effects[text])
    )
    seen = Sales(text, comparison, views, orders + chance.binomial(orders, 0.2) + 0.0, views * np.nan)
    return effects, seen, np.arange(len(effects)) // texts


def test_two_texts_give_the_log_ratio_of_their_rates_and_its_usual_variance():
    seen = Sales(
        np.arange(2), np.zeros(2, int), np.array([1e5, 2e5]), np.array([3000.0, 4000.0]), np.zeros(2)
    )
    contrasts = measure(seen, np.zeros(2, int))
    assert (contrasts.matrix.T @ contrasts.value) @ [1, -1] == pytest.approx(np.log(1.5), rel=1e-3)
    assert 2 / contrasts.information[0] == pytest.approx(1 / 3000 + 1 / 4000, rel=1e-2)


@pytest.mark.parametrize(("spread", "sales_a_text"), [(0.15, 40), (0.4, 10), (0.1, 1000)])
def test_intervals_hold_the_truth_for_tried_and_untried_texts(spread, sales_a_text):
    chance = np.random.default_rng(0)
    effects, seen, group = traffic(chance, spread=spread, sales_a_text=sales_a_text)
    contrasts = measure(seen, group)
    noise = contrasts.noise()
    assert noise.dispersion == pytest.approx(1.6 / 1.2, rel=0.12)
    errors = with_own_sales(np.zeros(len(effects)), contrasts, noise) - effects
    posterior, live = Posterior.given(contrasts, noise), np.arange(0, len(effects), 4)

    tried = (errors[live + 1] - errors[live]) / posterior.difference_sd(live + 1, live)
    new = chance.normal(0, spread, len(live))
    untried = (new - errors[live]) / posterior.difference_sd(np.full_like(live, UNTRIED), live)
    assert [np.mean(np.abs(z) < 1.96) for z in (tried, untried)] == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.parametrize(("texts", "tolerance"), [(2, 1e-6), (5, 0.1)])
def test_independent_draws_differ_as_the_correlated_effects_do(texts, tolerance):
    _, seen, group = traffic(np.random.default_rng(0), texts=texts, products=200)
    posterior = Posterior.given(measure(seen, group), Noise(0.03, 1))
    tried, untried = posterior.spreads(group, np.bincount(seen.text, seen.sales))
    first = np.arange(0, len(group), texts)
    assert np.hypot(tried[first], tried[first + 1]) == pytest.approx(
        posterior.difference_sd(first, first + 1), rel=tolerance
    )
    assert (untried > tried).all()
