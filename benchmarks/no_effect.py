"""How often the loop ships a challenger when shoppers ignore copy, and how often its interval covers zero.

One round runs until its test has started, with shoppers who do respond, or its checks would refuse the
selection. Each seed then copies that database, draws shoppers who ignore copy, and lets the loop decide.
"""

import argparse
import dataclasses
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from scipy.stats import binomtest

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.importing import load_catalog
from copylift.catalog.products import read_products
from copylift.loop.deciding import set_automatic_shipping
from copylift.loop.history import read_rounds
from copylift.loop.round import read_records
from copylift.settings import Settings
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.demo import sized_for
from copylift.simulation.shop import Shop
from copylift.simulation.traffic import WEEK, Traffic
from copylift.store import cluster, database
from copylift.store.workspace import open_workspace

PRODUCTS = 40


@contextmanager
def copy_of(workspace):
    server = cluster.Cluster(workspace.settings.home)
    url = workspace.engine.url
    admin = database.connect(url.set(database="postgres"), server.socket_folder)
    with admin.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(sa.text(f"CREATE DATABASE redrawn TEMPLATE {cluster.DATABASE}"))
        engine = database.connect(url.set(database="redrawn"), server.socket_folder)
        yield dataclasses.replace(workspace, engine=engine)
        engine.dispose()
        connection.execute(sa.text("DROP DATABASE redrawn"))
    admin.dispose()


def share(count, seeds):
    low, high = binomtest(count, seeds).proportion_ci()
    return f"{count} of {seeds} = {count / seeds:.1%} (95% interval {low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=400)
    parser.add_argument("--visits-a-day", type=int, default=2000)
    parser.add_argument("--method", choices=["spending", "fixed"], default="spending")
    options = parser.parse_args()
    shipped, covered, stated = 0, 0, float("nan")
    with tempfile.TemporaryDirectory() as home:
        settings = sized_for(Settings(home=Path(home), database_url=None), PRODUCTS, options.visits_a_day)
        with open_workspace(settings.model_copy(update={"test_method": options.method})) as workspace:
            load_catalog(workspace, generate_catalog(PRODUCTS), "benchmark")
            with workspace.engine.begin() as connection:
                set_automatic_approval(connection, True, "benchmark")
                set_automatic_shipping(connection, True, "benchmark")
                products = read_products(connection)
            traffic = Traffic(workspace, Shop(products, 0), options.visits_a_day)
            while traffic.advance().step != "decide":
                traffic.trade_week()
            workspace.engine.dispose()

            for seed in range(1, options.seeds + 1):
                with copy_of(workspace) as redrawn:
                    traffic = Traffic(redrawn, Shop(products, seed, no_effect=True), options.visits_a_day)
                    traffic.trade_week()
                    while traffic.advance().outcome is None:
                        if traffic.days_traded() > 6 * WEEK:  # a chance sample-ratio mismatch never clears
                            break
                        traffic.trade_week()
                    (summary,) = read_rounds(redrawn)
                    with redrawn.engine.connect() as connection:
                        decision = read_records(connection, 1).get("decide")
                shipped += summary.shipped
                if decision:
                    covered += summary.interval[0] <= 0 <= summary.interval[1]
                    stated = decision["false_ship_rate"]

    print(f"Simulated: {settings.test_visitors:,} planned visitors a test, method {options.method}")
    print(f"shipped            {share(shipped, options.seeds)}; stated {stated:.1%}")
    print(f"covered the truth  {share(covered, options.seeds)}; stated 95%")


if __name__ == "__main__":
    main()
