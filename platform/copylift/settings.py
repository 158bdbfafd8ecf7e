"""Settings: the environment variable `COPYLIFT_<NAME>`, or else the key in the workspace's settings file."""

import os
import re
import tomllib
from collections.abc import Collection
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cronsim import CronSim, CronSimError
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from copylift.errors import InputError

Recipe = Literal["default", "paper"]
Target = Literal["units", "revenue"]

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PREFIX = "COPYLIFT_"
FILE = "settings.toml"


def _listed(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


def _spaced(given: object) -> object:
    """A URL may hold commas."""
    return given.split() if isinstance(given, str) else given


def _cron(line: str) -> str:
    if (line := " ".join(line.lower().split())) != "off":
        try:
            next(CronSim(line, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f'{str(error) or "it never comes"}. Give five cron fields, or "off"') from None
    return line


Cron = Annotated[str, AfterValidator(_cron)]


def _absolute(path: Path) -> Path:
    return path.expanduser().resolve()


def _host_and_port(address: str) -> str:
    """Ray would take `local` as an order to start a cluster, and Ray Data does not run over ray://."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it as host:port")
    return address


def default_home() -> Path:
    return _absolute(Path(os.environ.get(variable("home")) or user_data_path("copylift")))


class Settings(BaseSettings):
    """A field's description is its comment in the settings file, and its row in the docs."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Annotated[Path, AfterValidator(_absolute)] = Field(default_factory=default_home)
    database_url: SecretStr | None = Field(
        default=None,
        description="A UTF8 database on Postgres 15 or later. Tables go in a schema named copylift. "
        "Without it, the workspace runs a private Postgres.",
        examples=["postgresql://user:password@host:5432/database"],
    )
    model_store: SecretStr | None = Field(
        default=None,
        description="A folder or an fsspec URL for model files, where machines share no disk. "
        "The workspace's models folder is then a cache.",
        examples=["s3://bucket/copylift"],
    )
    backup_before_upgrade: bool = Field(
        default=True, description="Back up into the workspace's backups folder before upgrading its database."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="For training and writing.")

    writer_model: str | None = Field(
        default=None,
        description="A T5 or mT5 on the Hugging Face Hub, or a folder. Without it, google-t5/t5-small or, "
        "with a GPU, google/flan-t5-base.",
        examples=["google/flan-t5-base"],
    )
    writer_examples: int = Field(default=2400, ge=1, description="The most texts that one training sees.")
    candidates: int = Field(default=4, ge=1, le=32, description="Drafts for each product.")
    training_processes: int | None = Field(
        default=None,
        ge=1,
        le=64,
        description="Processes that fine-tune the writer together. Without it, one for each GPU, or one.",
        examples=[2],
    )

    teacher_model: str | None = Field(
        default=None,
        description="Turns the teacher on: a model of teacher_url or, without that, an instruct model on "
        "the Hugging Face Hub or in a folder.",
        examples=["name"],
    )
    teacher_url: AnyHttpUrl | None = Field(
        default=None, description="Any OpenAI-compatible endpoint.", examples=["https://api.openai.com/v1"]
    )
    teacher_key: SecretStr | None = Field(default=None, description="The endpoint's API key.")
    teacher_concurrency: int = Field(default=8, ge=1, le=256, description="Requests open at once.")
    teacher_requests_a_minute: float = Field(default=500, gt=0, description="Not counting retries.")
    teacher_spending_limit: float = Field(default=10, ge=0, description="Over all of the workspace's runs.")
    teacher_input_price: float = Field(
        default=2.5, ge=0, description="Of a million tokens sent, in the limit's currency."
    )
    teacher_output_price: float = Field(default=10, ge=0, description="Of a million tokens received.")

    image_backbone: str = Field(
        default="microsoft/resnet-50",
        description="What reads images for short titles: a ResNet from transformers, or timm/vgg16.tv_in1k "
        "as published. On the Hugging Face Hub, or in a folder.",
    )
    encoder_model: str = Field(
        default="sentence-transformers/all-mpnet-base-v2",
        description="The uplift model's sentence encoder, on the Hugging Face Hub or in a folder.",
    )
    recipe: Recipe = Field(
        default="default", description='How the uplift model trains: "default", or "paper" as published.'
    )
    target: Target = Field(
        default="units", description='What the uplift model learns for each view: "units" or "revenue".'
    )

    artwork_encoder: str = Field(
        default=SMALL_ENCODER, description="The sentence encoder that a new artwork model reads copy with."
    )
    image_base: str | None = Field(
        default=None,
        description="The link or folder under which the catalog's image paths lie, where they are not links.",
        examples=["https://shop.example/media/catalog/product"],
    )
    image_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = Field(
        default=[], description="Private networks that image links may lead to.", examples=[["10.0.0.0/8"]]
    )

    explore_share: float = Field(
        default=0.5,
        gt=0,
        le=1,
        description="The share of visitors who see candidates while a round explores.",
    )
    explore_period_days: float = Field(
        default=7, ge=1, le=90, description="Between changes of exploration's probabilities."
    )
    explore_views_per_text: int = Field(
        default=500, ge=1, description="Views that the average candidate needs before a round learns."
    )

    test_visitors: int = Field(default=400_000, ge=100, description="The size of a round's test.")
    test_window_days: int = Field(
        default=7, ge=1, le=90, description="From a visitor's first exposure, in which their orders count."
    )
    test_method: Literal["spending", "fixed"] = Field(
        default="spending", description='"spending" looks daily and may decide early; "fixed" looks once.'
    )
    holdout_share: float = Field(
        default=0.1,
        ge=0,
        le=0.5,
        description="The share of visitors in the holdout that the loop starts with its first test. Half of "
        "them keep the earlier copy. 0 for none.",
    )
    stalled_after_hours: float = Field(
        default=48, ge=1, le=24 * 90, description="Without a new view, after which learning pauses."
    )

    schedule_pull: Cron = Field(
        default="*/15 * * * *",
        description="When the worker pulls events. Each schedule is five cron fields in the shop's time "
        'zone, or "off".',
    )
    schedule_refresh: Cron = Field(default="*/15 * * * *", description="When it refreshes the rollups.")
    schedule_watch: Cron = Field(
        default="5 * * * *", description="When it takes the tests' looks, and checks that events arrive."
    )
    schedule_advance: Cron = Field(
        default="10,40 * * * *", description="When it advances the round and updates exploration."
    )
    schedule_backup: Cron = Field(default="20 3 * * *", description="When it backs up.")
    schedule_prune: Cron = Field(default="50 3 * * *", description="When it prunes old models and jobs.")
    backup_folder: Path = Field(
        default=Path("backups"), description="For scheduled backups; within the workspace unless absolute."
    )
    backups_kept: int = Field(default=3, ge=1, description="How many scheduled backups stay.")
    models_kept: int = Field(
        default=5, ge=1, description="How many of each kind keep their files, beside those in use."
    )
    notify_urls: Annotated[list[SecretStr], NoDecode, BeforeValidator(_spaced)] = Field(
        default=[],
        description="Where notices go: Apprise URLs, for Slack, email, a webhook and more.",
        examples=[["slack://TokenA/TokenB/TokenC", "mailtos://user:password@shop.example"]],
    )

    source_folder: Path | None = Field(
        default=None,
        description="The worker loads each file of events that appears here.",
        examples=["/srv/events"],
    )
    source_url: SecretStr | None = Field(
        default=None,
        description="The SQLAlchemy URL of a database from which the worker pulls events.",
        examples=["postgresql://reader:password@host/shop"],
    )
    source_query: str | None = Field(
        default=None, description="A SELECT there that gives the events.", examples=["SELECT * FROM tracking"]
    )
    source_cursor: str | None = Field(
        default=None,
        description="Its column that grows as rows arrive. Without it, the timestamp.",
        examples=["loaded_at"],
    )

    shopify_webhook_secret: SecretStr | None = Field(
        default=None, description="With which Shopify signs its order webhooks."
    )
    woocommerce_webhook_secret: SecretStr | None = Field(
        default=None, description="With which WooCommerce signs its order webhooks."
    )

    rate_limit: int = Field(
        default=100,
        ge=0,
        description="Requests a second with a public key, for each address. 0 for no limit.",
    )
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = Field(
        default=[], description="Networks whose X-Forwarded-For is believed.", examples=[["10.0.0.0/8"]]
    )

    dashboard_url: AnyHttpUrl | None = Field(
        default=None,
        description="Where people open the dashboard, if from other machines or through a proxy. It then "
        "needs sign-in.",
        examples=["https://copylift.shop.example"],
    )
    oidc_issuer: AnyHttpUrl | None = Field(
        default=None,
        description="Turns the dashboard's sign-in on: the OpenID Connect provider.",
        examples=["https://accounts.google.com"],
    )
    oidc_client_id: str | None = Field(
        default=None, description="The dashboard's id at that provider.", examples=["copylift"]
    )
    oidc_client_secret: SecretStr | None = Field(default=None, description="Its secret there.")
    admins: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = Field(
        default=[],
        description="Email addresses that always have the admin role, and can add other people.",
        examples=[["you@shop.example"]],
    )

    ray_address: Annotated[str, AfterValidator(_host_and_port)] | None = Field(
        default=None,
        description="The head of a Ray cluster, on which large batches are written, checked and scored.",
        examples=["10.0.0.5:6379"],
    )
    ray_token: SecretStr | None = Field(
        default=None, description="The cluster's token. Without it, Ray's own RAY_AUTH_TOKEN or token file."
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        home = _absolute(Path(init_settings().get("home") or default_home()))
        return init_settings, env_settings, InitSettingsSource(settings_cls, read_file(home / FILE))

    def without_secrets(self, text: str) -> str:
        """For words that are not ours, such as a library's error."""
        for _, value in self:
            for secret in value if isinstance(value, list) else [value]:
                if isinstance(secret, SecretStr):
                    whole = secret.get_secret_value()
                    for part in (whole, *re.findall(r"://[^/:]*:([^/]+)@", whole)):
                        text = text.replace(part, "***") if part else text
        return text

    def apart(self, folder: str, **changes: Any) -> Self:
        """For a made-up shop in a folder of this workspace, which shares no storage with the real one."""
        own: dict[str, Any] = {
            "home": self.home / folder,
            "database_url": None,
            "model_store": None,
            "ray_address": None,
        }
        own |= {"notify_urls": [], "source_folder": None, "source_query": None, "schedule_backup": "off"}
        return self.model_copy(update=own | {"backup_before_upgrade": False} | changes)


def variable(name: str) -> str:
    return PREFIX + name.upper()


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        name, why = "".join(map(str, problem["loc"][:1])), problem["msg"].removeprefix("Value error, ")
        why = why[0].lower() + why[1:].rstrip(".")
        if not name:
            raise InputError(f"The settings do not fit together: {why}.") from None
        if os.environ.get(variable(name)):
            raise InputError(f"{variable(name)} is not valid: {why}. Correct or unset it.") from None
        raise InputError(
            f"{name} in {default_home() / FILE} is not valid: {why}. Correct or remove it."
        ) from None


def read_file(path: Path) -> dict[str, Any]:
    """No error quotes a value, which may be a secret."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its owner and mode.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write each setting once, as name = value, with text in "
            "straight quotes, and in single ones if it holds a backslash."
        ) from None
    known = Settings.model_fields.keys() - {"home"}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{path} cannot set {name!r}. {_remedy(name, value, known)}")
    return {name: value for name, value in given.items() if value != ""}


def _remedy(name: str, value: Any, known: Collection[str]) -> str:
    name = name.lower().removeprefix(PREFIX.lower())
    if isinstance(value, dict):
        return "The file has no [sections]: write each setting's whole name."
    if name == "home":
        return f"The file lies in the workspace, so only {variable(name)} can name that."
    if alike := get_close_matches(name, known, 1):
        return f"Did you mean {alike[0]}?"
    return "`copylift init --print` lists the settings."
