"""Each check of a selection fails on data built to fail it. Those by DoWhy are in test_causal.py."""

import pytest

from copylift.stats.off_policy import evaluate
from copylift.uplift.gate import check_selection
from tests.stats.test_off_policy import CHANCES, policy, traffic

SOUND = {"observational": False, "better_than_chance": True, "causal_check": {"checks": []}}
REFUTED = {"causal_check": {"checks": [{"name": "placebo", "passed": False, "finding": ""}]}}
CACHED = CHANCES | {2: [0.3, 0.6, 0.1]}


@pytest.mark.parametrize(
    ("report", "seen", "chosen", "failed"),
    [
        ({}, {}, "good", []),
        ({"observational": True}, {}, "good", ["randomised"]),
        ({"better_than_chance": False}, {}, "good", ["better than chance"]),
        (REFUTED, {}, "good", ["placebo"]),
        ({}, {"visitors": 300}, "good", ["sample size"]),
        ({}, {"visitors": 1}, "good", ["sample size"]),
        ({}, {"served": CACHED, "visitors": 2000}, "live", ["probabilities"]),
        ({}, {}, "poor", ["off-policy value"]),
    ],
)
def test_a_selection_is_refused_for_its_own_fault(report, seen, chosen, failed):
    value = evaluate(traffic(0, **{"visitors": 20_000} | seen), policy(chosen))
    assert [check.name for check in check_selection(SOUND | report, value) if not check.passed] == failed
