"""What the dashboard's sign-in needs from a workspace."""

from hashlib import blake2b

import sqlalchemy as sa

from copylift.access.people import read_people
from copylift.store.schema.serving import serving
from copylift.store.workspace import Workspace


def has_admin(workspace: Workspace) -> bool:
    with workspace.engine.connect() as connection:
        return any(person.role == "admin" for person in read_people(connection, workspace.settings))


def cookie_secret(workspace: Workspace) -> str:
    """The same after a restart. A new client secret changes it, and so signs everybody out."""
    with workspace.engine.connect() as connection:
        key = connection.execute(sa.select(serving.c.ticket_secret)).scalar_one()
    client = workspace.settings.oidc_client_secret
    return blake2b(
        (client.get_secret_value() if client else "").encode(), key=key, person=b"sign-in"
    ).hexdigest()
