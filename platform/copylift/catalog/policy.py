"""The shop's own rules for copy, as stored."""

from dataclasses import asdict

import sqlalchemy as sa

from copylift.catalog.choices import choose, read_choice
from copylift.checks.policy import Policy


def read_policy(connection: sa.Connection) -> Policy:
    choice = read_choice(connection, "policy")
    return Policy(**choice.value) if choice else Policy()


def store_policy(connection: sa.Connection, policy: Policy, chosen_by: str) -> None:
    choose(connection, "policy", asdict(policy), chosen_by)
