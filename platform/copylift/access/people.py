"""The people who may sign in, each with a role."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.errors import ForbiddenError, InputError
from copylift.settings import Settings
from copylift.store.schema.people import people

Role = Literal["viewer", "editor", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that the one before may."""

LONGEST_EMAIL = 200


@dataclass(frozen=True)
class Person:
    email: str
    role: Role
    fixed: bool = False
    """Named in the setting `admins`, and so not to be changed from a page."""


def address(text: str) -> str:
    """Only ASCII letters are folded, or a look-alike such as the Kelvin sign could pass for a K."""
    return text.strip().encode(errors="replace").lower().decode()


def allows(role: Role | None, needed: Role) -> bool:
    return role is not None and ROLES.index(role) >= ROLES.index(needed)


def read_people(connection: sa.Connection, settings: Settings) -> list[Person]:
    listed = {row.email: Person(row.email, row.role) for row in connection.execute(people.select())}
    listed |= {email: Person(email, "admin", fixed=True) for email in map(address, settings.admins)}
    return [listed[email] for email in sorted(listed)]


def role_of(connection: sa.Connection, settings: Settings, email: str) -> Role | None:
    known = (person for person in read_people(connection, settings) if person.email == address(email))
    return next((person.role for person in known), None)


def require(role: Role | None, needed: Role) -> None:
    if role is None:
        raise ForbiddenError("You have no role in this workspace. Ask an admin to add you under People.")
    if not allows(role, needed):
        raise ForbiddenError(f"That takes the {needed} role, and yours is {role}. Ask an admin for it.")


def set_role(connection: sa.Connection, settings: Settings, email: str, role: Role | None) -> None:
    """No role removes the person."""
    email = address(email)
    if not (re.fullmatch(r"[^@\s]+@[^@\s]+", email) and email.isprintable() and len(email) <= LONGEST_EMAIL):
        raise InputError("That is not an email address. Give the one that the person signs in with.")
    if role not in (*ROLES, None):
        raise InputError(f"There is no role {role}. Choose from {', '.join(ROLES)}.")
    admins = [person for person in read_people(connection, settings) if person.role == "admin"]
    if Person(email, "admin", fixed=True) in admins:
        raise InputError(f"{email} is named in the setting `admins`. Change it there.")
    if role != "admin" and [person.email for person in admins] == [email]:
        raise InputError(f"{email} is the only admin. Make somebody else an admin first.")
    if role is None:
        connection.execute(people.delete().filter_by(email=email))
    else:
        entry = insert(people).values(email=email, role=role)
        connection.execute(entry.on_conflict_do_update(index_elements=["email"], set_={"role": role}))
