"""A workspace: one shop's database and the folder that holds its model files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import psycopg2
from sqlalchemy import URL, Engine
from sqlalchemy.exc import InterfaceError, OperationalError

from copylift.batches.spread import Spread
from copylift.errors import InputError, UnavailableError
from copylift.progress import Progress, silent
from copylift.settings import Settings, read_settings
from copylift.store import cluster, database
from copylift.store.migration import upgrade


def wall_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    engine: Engine
    progress: Progress = silent
    now: Callable[[], datetime] = wall_clock
    """The clock of the loop and the worker, which a simulation may set."""

    @property
    def spread(self) -> Spread:
        return Spread(self.settings)


@contextmanager
def open_workspace(settings: Settings | None = None, progress: Progress = silent) -> Iterator[Workspace]:
    """Open the workspace that the settings name, creating and upgrading it as needed."""
    settings = settings or read_settings()
    with connect_workspace(settings, progress) as workspace:
        upgrade(workspace.engine, partial(_back_up, workspace) if settings.backup_before_upgrade else None)
        create_home(settings)
        yield workspace


def _back_up(workspace: Workspace) -> None:
    from copylift.store.backups import back_up_before_upgrade

    create_home(workspace.settings)
    back_up_before_upgrade(workspace)


@contextmanager
def connect_workspace(settings: Settings, progress: Progress = silent) -> Iterator[Workspace]:
    """The workspace with its database as it is, which may have older tables or none."""
    with ExitStack() as stack:
        if settings.database_url:
            engine = database.connect(database.parse_url(settings.database_url.get_secret_value()))
        else:
            create_home(settings)
            private = cluster.Cluster(settings.home, progress)
            stack.enter_context(private.in_use())
            url = URL.create(
                database.DRIVER,
                username=cluster.ROLE,
                port=cluster.PORT,
                database=cluster.DATABASE,
                query={"hostaddr": ""},  # or a PGHOSTADDR meant for another server would win over the socket
            )
            engine = database.connect(url, private.socket_folder)
        stack.callback(engine.dispose)
        try:
            yield Workspace(settings, engine, progress)
        except (InterfaceError, psycopg2.InterfaceError) as error:  # from the rollback of a broken COPY
            raise UnavailableError(
                "The database closed the connection: its disk may be full, or it was stopped. Unfinished "
                "work was rolled back; mend that and run it again."
            ) from error
        except (OperationalError, psycopg2.OperationalError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise UnavailableError(
                f"The database failed: {cause}. Unfinished work was rolled back; mend that and run it again."
            ) from error


def create_home(settings: Settings) -> None:
    try:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot create the workspace {settings.home}: {error.strerror}. Set COPYLIFT_HOME to a folder."
        ) from None
