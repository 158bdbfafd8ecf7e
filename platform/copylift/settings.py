"""Settings: the environment variable `COPYLIFT_<NAME>`, or else the key in the workspace's settings file."""

import os
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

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


def _absolute(path: Path) -> Path:
    return path.expanduser().resolve()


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

    ray_address: str | None = Field(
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

    def apart(self, folder: str, **changes: Any) -> Self:
        """For a made-up shop in a folder of this workspace, which shares no storage with the real one."""
        own = {"home": self.home / folder, "database_url": None, "model_store": None, "ray_address": None}
        return self.model_copy(update=own | changes)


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
