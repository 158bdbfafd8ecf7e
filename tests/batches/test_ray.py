"""On a real cluster of one node. `benchmarks.ray_overhead` has two, which take twice as long to start."""

import os
import socket
import sys
from contextlib import suppress
from dataclasses import replace

import polars as pl
import psutil
import pytest
from pydantic import SecretStr

from benchmarks.ray_nodes import LOCAL, local_nodes
from copylift.batches.spread import Spread
from copylift.catalog import checking, rechecking
from copylift.catalog.policy import read_policy
from copylift.catalog.products import read_products
from copylift.catalog.rules import RuleChange, change_rules
from copylift.errors import InputError, UnavailableError
from copylift.settings import Settings
from copylift.uplift import scoring
from copylift.writing import pages, writer
from tests.uplift.test_training import TABLE, trained


@pytest.fixture(scope="module")
def nodes():
    with local_nodes(1) as nodes, pytest.MonkeyPatch.context() as patch:
        for name, value in (LOCAL | {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": "another"}).items():
            patch.setenv(name, value)
        yield nodes
        if ray := sys.modules.get("ray"):
            ray.shutdown()


@pytest.fixture
def on_ray(nodes):
    def moved(workspace):
        cluster = {"ray_address": nodes.address, "ray_token": SecretStr(nodes.token)}
        return replace(workspace, settings=workspace.settings.model_copy(update=cluster))

    return moved


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
@pytest.mark.slow
def test_parts_come_back_in_order_though_a_worker_is_killed(on_ray, workspace, nodes, tmp_path, capsys):
    def work(numbers):
        if numbers[0] == 4 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        if numbers[0] < 0:
            raise InputError("Not below zero.")
        return [number * 2 for number in numbers]

    spread, killed = on_ray(workspace).spread, tmp_path / "killed"
    assert spread.map(work, range(7), 2) == [[0, 2], [4, 6], [8, 10], [12]]
    assert killed.exists()
    with pytest.raises(InputError, match="Not below zero"):
        spread.map(work, [1, -1], 1)
    assert capsys.readouterr().out == ""
    sockets = []
    for child in nodes.process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            sockets += child.net_connections()
    assert sockets
    assert {own.laddr.ip.removeprefix("::ffff:") for own in sockets} <= {"127.0.0.1", "::1"}


@pytest.mark.slow
def test_drafts_and_their_checks(on_ray, with_writer, monkeypatch):
    for module in (writer, pages, checking, rechecking):
        monkeypatch.setattr(module, "PART", 12)
    cluster = on_ray(with_writer)
    with cluster.engine.connect() as connection:
        products, policy = read_products(connection), read_policy(connection)
        own = writer.Writer(cluster)
        drafts = own.draft(products, 2)
        assert "_decoders" not in vars(own)
        assert drafts.equals(own.draft(products, 2))
        assert drafts.filter("available")["product_id"].n_unique() > 20

        texts = pl.concat([drafts, drafts.with_columns(pl.col("text") + " It is pure gold.")])
        found = checking.find_all(texts, products, policy, spread=cluster.spread)
        assert found == checking.find_all(texts, products, policy)
        assert 0 < sum(map(bool, found)) < len(found)

        own.store_drafts(connection, drafts)
        ban = RuleChange([drafts.filter("available")["text"][0].split()[0]], (), (), (), None, None)
        with connection.begin_nested() as trial:
            expected = change_rules(connection, ban, "test")
            trial.rollback()
        assert change_rules(connection, ban, "test", spread=cluster.spread) == expected
        assert expected[1].withdrawn


@pytest.mark.slow
def test_scores_are_those_of_one_process(on_ray, workspace, tmp_path, monkeypatch):
    trained(workspace, tmp_path, TABLE)
    rows = pl.concat([TABLE.head(20), TABLE.head(20).with_columns(pl.col("text") + " and new")])
    monkeypatch.setattr(scoring, "PART", 20)
    scorer = scoring.Scorer(on_ray(workspace))
    spread, alone = scorer.score(rows), scoring.Scorer(workspace).score(rows)
    assert "_uplift" not in vars(scorer)
    assert spread["text"].equals(rows["text"])
    for name in ("score_a", "score_b", "uplift_low"):
        assert spread[name].to_list() == pytest.approx(alone[name].to_list(), rel=1e-3)


def test_a_small_batch_needs_no_cluster_and_a_large_one_names_it(tmp_path, nodes, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        spread = Spread(Settings(home=tmp_path, ray_address=f"127.0.0.1:{closed.getsockname()[1]}"))
        assert spread.map(sum, [1, 2], 2) == [3]
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setattr("ray.is_initialized", lambda: False)
        with pytest.raises(UnavailableError, match=r"127.0.0.1:\d+ failed: .*refused"):
            spread.map(sum, [1, 2], 1)
