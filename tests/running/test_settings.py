import re
from pathlib import Path

import pytest

from copylift.errors import InputError
from copylift.settings import FILE, Settings, read_settings
from copylift.store.database import parse_url
from copylift.store.settings_file import default_of, file_fields, list_settings, template
from tests.conftest import Command

SECRET = "hush-hush"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("COPYLIFT_HOME", str(tmp_path))
    monkeypatch.delenv("COPYLIFT_ENCODER_MODEL")
    return tmp_path / FILE


def table_rows():
    return [
        f"| `{name}` | {f'`{default_of(field)}`' if default_of(field) else ''} | {field.description} |"
        for name, field in file_fields().items()
    ]


def test_the_docs_list_every_setting_as_it_is():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert all(field.description for field in file_fields().values())
    assert page.partition("## All settings")[2].strip().splitlines()[2:] == table_rows()


def test_init_writes_a_private_file_once(tmp_path):
    copylift, file = Command(Settings(home=tmp_path / "new")), tmp_path / "new" / FILE
    assert copylift.json("init") == {"file": str(file), "created": True}
    assert (file.stat().st_mode & 0o777, file.read_text()) == (0o600, template())
    file.write_text(f'teacher_key = "{SECRET}"')
    assert not copylift.json("init")["created"]
    assert re.search(r'teacher_key +file +"\*+"', copylift.text("settings"))


def test_every_line_of_the_template_can_be_switched_on(file):
    defaults = read_settings()
    file.write_text(template())
    assert read_settings() == defaults
    file.write_text(re.sub(r"(?m)^#(?=\w)", "", template()))
    chosen = read_settings()
    for name, field in file_fields().items():
        assert (getattr(chosen, name) == getattr(defaults, name)) != bool(
            field.examples and not default_of(field)
        )


def test_the_environment_overrides_the_file_unless_it_is_empty(file, monkeypatch):
    file.write_text('seed = 1\ncandidates = 2\ntrusted_proxies = ["10.0.0.0/8"]\ndatabase_url = ""')
    monkeypatch.setenv("COPYLIFT_SEED", "7")
    monkeypatch.setenv("COPYLIFT_CANDIDATES", "")
    settings = read_settings()
    assert (settings.seed, settings.candidates, settings.database_url) == (7, 2, None)
    assert list(map(str, settings.trusted_proxies)) == ["10.0.0.0/8"]
    sources = {setting.name: setting.source for setting in list_settings(settings)}
    assert [sources[name] for name in ("seed", "candidates", "recipe")] == ["environment", "file", "default"]
    assert Settings(home=file.parent / "another").candidates == 4


def test_a_file_as_windows_saves_it(file):
    file.write_bytes("\ufeffseed = 3\r\nwriter_model = 'C:\\Users\\é'\r\n".encode())
    assert (read_settings().seed, read_settings().writer_model) == (3, "C:\\Users\\é")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f'teacher_ky = "{SECRET}"', "Did you mean teacher_key?"),
        (f'COPYLIFT_TEACHER_KEY = "{SECRET}"', "Did you mean teacher_key?"),
        (f'[teacher]\nkey = "{SECRET}"', "no [sections]"),
        ('home = "/srv"', "only COPYLIFT_HOME"),
        (f"\nteacher_key = {SECRET}", "line 2"),
        (f"teacher_key = “{SECRET}”", "straight quotes"),
        ("seed = 1\nseed = 2", "each setting once"),
        (f'teacher_key = ["{SECRET}"]', "teacher_key in"),
        (f'teacher_url = "me:{SECRET}@host"', "teacher_url in"),
        ("explore_share = nan", "explore_share in"),
        ('ray_address = "local"', "host:port"),
        (f'teacher_key = "{SECRET}"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_quoted(file, content, words):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=re.escape(words)) as caught:
        read_settings()
    assert str(file) in str(caught.value)
    assert SECRET not in str(caught.value)


def test_whatever_can_hold_a_password_is_hidden(file):
    names = [
        name
        for name in file_fields()
        if re.search("(key|secret|token|_store|(base|source|notify)_urls?)$", name)
    ]
    file.write_text("\n".join(f'{name} = "json://me:{SECRET}@host"' for name in names))
    settings = read_settings()
    assert len(names) >= 9
    assert SECRET not in f"{settings!r} {list_settings(settings)}"
    file.write_text(f'teacher_url = "https://me:{SECRET}@host/v1"')
    assert SECRET not in str(list_settings(read_settings()))


@pytest.mark.parametrize("password", ["p@ss", "p@ss/word"])
def test_half_a_password_is_not_taken_for_the_host(password):
    with pytest.raises(InputError, match="%40"):
        parse_url(f"postgresql://me:{password}@db.example/shop")
