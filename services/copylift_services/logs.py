"""Logs as one JSON object a line, on standard error. They hold no key, query or body."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Without the error's own words, which may quote a visitor's data.
            entry |= {"error": type(error).__name__, "trace": traceback.format_tb(error.__traceback__)}
        return json.dumps(entry)


def configuration() -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
        "loggers": {name: {"level": "INFO"} for name in ("_granian", "copylift", "copylift_services")},
        "root": {"handlers": ["json"], "level": "WARNING"},
    }
