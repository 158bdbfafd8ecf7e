"""The declared tables, one module a domain. A test holds the migrations to them."""

from copylift.store.schema import (
    catalog,
    events,
    experiments,
    images,
    imports,
    jobs,
    loop,
    models,
    people,
    serving,
    uplift,
    writing,
)
from copylift.store.schema.base import metadata

__all__ = [
    "catalog",
    "events",
    "experiments",
    "images",
    "imports",
    "jobs",
    "loop",
    "metadata",
    "models",
    "people",
    "serving",
    "uplift",
    "writing",
]
