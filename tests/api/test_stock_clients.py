"""Five stock clients against the real server. Each must agree with our own assignment on every visitor."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from growthbook import GrowthBook
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from openfeature.exception import FlagNotFoundError, TargetingKeyMissingError
from segment.analytics import Client

from copylift.events import rollups
from copylift.experiments import lifecycle
from copylift.experiments.enrolment import assigner_for
from copylift.experiments.plan import Plan
from copylift.experiments.readout import read_out
from tests.api.running import PATIENCE
from tests.api.support import approved, do, shown, start

NODE = Path(__file__).with_name("node")
NAMES = ("u", "müller", "用户", "u😀", "0", "a b+c&d=")
VISITORS = [
    {
        "id": f"{NAMES[n % 6]}{n}",
        "country": ("US", "DE", "FR")[n % 7 % 3],
        "tier": n % 5,
        "member": n % 11 > 0,
    }
    for n in range(10_000)
]
TESTS = ("copy", "values", "targeted", "holdout")


@pytest.fixture(scope="module")
def ours(api):
    start(api, "holdout", holdout=True, coverage=0.1)
    start(api, "copy", approved(api, "P0001", "New"), layer="page", layer_range=[0.1, 0.9], coverage=0.9)
    arms = [{"name": "off", "value": False}, {"name": "on", "value": {"size": 2}}, "third"]
    start(api, "values", arms=arms, weights=[0.2, 0.5, 0.3], seed="sé😀")
    start(api, "targeted", audience={"country": ["US", "DE"], "tier": [1, 2, 3], "member": True})
    do(api, lifecycle.create, Plan(key="a draft", arms=["a", "b"]))
    visitors = pl.DataFrame(VISITORS).rename({"id": "visitor_id"})
    arms = {key: do(api, assigner_for, key).arms(visitors).to_list() for key in TESTS}
    assert [len(set(arms[key])) for key in TESTS] == [3, 3, 3, 3]
    return arms


def assert_reported(api, key, arms):
    query = "SELECT visitor_id, arm FROM events WHERE experiment = %s"
    with rollups.refreshed(api.workspace) as connection:
        found = connection.exec_driver_sql(query, (key,)).all()
    assert sorted(found) == sorted((one["id"], arm) for one, arm in zip(VISITORS, arms, strict=True) if arm)


def test_growthbook_and_segment_for_python(api, ours):
    sdk = GrowthBook(api_host=api.url, client_key=api.public)
    sdk.load_features()
    assert sorted(sdk.get_features()) == sorted(TESTS)
    theirs = {key: [] for key in TESTS}
    for attributes in VISITORS:
        sdk.set_attributes(attributes)
        for key in TESTS:
            result = sdk.eval_feature(key).experimentResult
            theirs[key].append(result.key if result else None)
    assert theirs == ours

    errors = []
    options = {"gzip": True, "max_queue_size": 20_000, "upload_size": 500}
    analytics = Client(api.public, host=api.url, on_error=lambda *failure: errors.append(failure), **options)
    for visitor, arm in zip(VISITORS, theirs["values"], strict=True):
        properties = {"experiment_id": "values", "variation_name": arm}
        analytics.track(anonymous_id=visitor["id"], event="Experiment Viewed", properties=properties)
    analytics.shutdown()
    assert errors == []
    assert_reported(api, "values", ours["values"])
    readout = read_out(api.workspace, "values")
    assert (readout.enrolled, readout.wrong_arm) == (len(VISITORS), 0)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed")
def test_growthbook_and_segment_for_javascript(api, ours):
    if not (NODE / "node_modules").exists():
        subprocess.run(
            ["npm", "install", "--no-package-lock", "--no-audit", "--ignore-scripts"], cwd=NODE, check=True
        )
    job = {"url": api.url, "key": api.public, "visitors": VISITORS, "tests": TESTS, "reported": "copy"}
    output = subprocess.check_output(["node", NODE / "clients.mjs"], input=json.dumps(job), text=True)
    assert json.loads(output) == ours
    assert_reported(api, "copy", ours["copy"])


@pytest.mark.slow
def test_openfeature(api, ours):
    headers = {"Authorization": f"Bearer {api.secret}"}
    provider = OFREPProvider(api.url, headers_factory=lambda: headers, timeout=PATIENCE)
    provider.session.trust_env = False

    def ask(number):
        key, traits = ("copy", "targeted", "holdout")[number % 13 % 3], VISITORS[number].copy()
        found = provider.resolve_string_details(key, "fallback", EvaluationContext(traits.pop("id"), traits))
        assert (found.variant if found.reason == "SPLIT" else None) == ours[key][number]
        assert found.value == found.variant

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(len(VISITORS))))

    chosen = EvaluationContext(VISITORS[ours["values"].index("on")]["id"])
    assert provider.resolve_object_details("values", {}, chosen).value == {"size": 2}
    with pytest.raises(FlagNotFoundError):
        provider.resolve_string_details("a draft", "", chosen)
    with pytest.raises(TargetingKeyMissingError):
        provider.resolve_string_details("values", "", EvaluationContext())


def test_the_copy_endpoint_and_a_bulk_evaluation_give_the_same_arms(api, ours):
    api.until(lambda: shown(api, VISITORS[ours["copy"].index("new")]["id"], "P0001")["text"] == "New")
    for number, visitor in enumerate(VISITORS[:100]):
        assert shown(api, visitor["id"], "P0001")["arm"] == (ours["holdout"][number] or ours["copy"][number])
        context = {"context": visitor | {"targetingKey": visitor["id"]}}
        flags = api.post("/ofrep/v1/evaluate/flags", api.public, json=context).json()["flags"]
        arms = {flag["key"]: flag["variant"] if flag["reason"] == "SPLIT" else None for flag in flags}
        assert arms == {key: ours[key][number] for key in TESTS}


def test_features_are_sent_again_only_when_they_change_and_a_winner_is_everybodys(api, ours):
    start(api, "ending")
    path = f"/api/features/{api.public}"
    known = {"If-None-Match": api.get(path).headers["etag"], "Origin": "https://any.example"}
    assert api.get(path, headers=known).status_code == 304
    do(api, lifecycle.ship, "ending", "b")
    api.until(lambda: api.get(path, headers=known).status_code == 200)
    assert api.get(path).json()["features"]["ending"] == {"defaultValue": "b"}
