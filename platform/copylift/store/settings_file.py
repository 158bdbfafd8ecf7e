"""Writing the settings file from the fields' own descriptions, and saying where each value came from."""

import json
import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from copylift.files.output import explaining_write_errors, replacing
from copylift.settings import FILE, Settings, read_file, variable

HEADER = """\
# copylift's settings. To change one, remove the # before its name, then restart the services.
# The environment overrides this file: COPYLIFT_SEED for seed, and so on.
# Keep it private, since it may hold secrets. Backups leave it out.
"""


@dataclass(frozen=True)
class Setting:
    name: str
    value: Any
    """Stars, for a secret."""
    source: Literal["environment", "file", "default"]


def file_fields() -> dict[str, FieldInfo]:
    return {name: field for name, field in Settings.model_fields.items() if name != "home"}


def default_of(field: FieldInfo) -> str | None:
    """As TOML; None where the setting is unset by default."""
    default = field.get_default(call_default_factory=True, validated_data={})
    return None if default in (None, [], (), "") else _toml(default)


def template() -> str:
    """Every line is a comment, so that a later release's defaults apply to what was not chosen."""
    return "\n".join([HEADER, *(_entry(name, field) for name, field in file_fields().items())])


def write_template(home: Path) -> bool:
    """False if the workspace has a settings file, which is left as it is."""
    path = home / FILE
    with explaining_write_errors(path):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists():
        return False
    with replacing(path, private=True) as file:
        file.write(template().encode())
    return True


def list_settings(settings: Settings) -> list[Setting]:
    in_file = read_file(settings.home / FILE)
    return [
        Setting(
            name,
            re.sub(r"(://[^/:]*:)[^/]+@", r"\1***@", value) if isinstance(value, str) else value,
            "environment" if os.environ.get(variable(name)) else "file" if name in in_file else "default",
        )
        for name, value in settings.model_dump(mode="json").items()
    ]


def _entry(name: str, field: FieldInfo) -> str:
    words, value = field.description or "", default_of(field)
    if value is None:
        value = _toml(field.examples[0] if field.examples else "")
        words += " Unset by default."
    lines = textwrap.wrap(words, 100, break_on_hyphens=False, break_long_words=False)
    return "".join(f"## {line}\n" for line in lines) + f"#{name} = {value}\n"


def _toml(value: Any) -> str:
    """TOML spells text, numbers, truth values and lists as JSON does."""
    return json.dumps(to_jsonable_python(value), ensure_ascii=False)
