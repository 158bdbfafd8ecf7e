"""Settings, each read from the environment variable `COPYLIFT_<NAME>`."""

from pathlib import Path
from typing import Annotated, Literal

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
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from copylift.errors import InputError

Recipe = Literal["default", "paper"]
Target = Literal["units", "revenue"]

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def _listed(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="COPYLIFT_", env_ignore_empty=True, frozen=True)

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Field(
        default_factory=lambda: user_data_path("copylift")
    )
    database_url: SecretStr | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)

    writer_model: str | None = None
    writer_examples: int = Field(default=2400, ge=1)
    candidates: int = Field(default=4, ge=1, le=32)

    teacher_model: str | None = None
    teacher_url: AnyHttpUrl | None = None
    teacher_key: SecretStr | None = None
    teacher_concurrency: int = Field(default=8, ge=1, le=256)
    teacher_requests_a_minute: float = Field(default=500, gt=0)
    teacher_spending_limit: float = Field(default=10, ge=0)
    teacher_input_price: float = Field(default=2.5, ge=0)
    teacher_output_price: float = Field(default=10, ge=0)

    encoder_model: str = "sentence-transformers/all-mpnet-base-v2"
    recipe: Recipe = "default"
    target: Target = "units"

    explore_share: float = Field(default=0.5, gt=0, le=1)
    explore_period_days: float = Field(default=7, ge=1, le=90)
    explore_views_per_text: int = Field(default=500, ge=1)

    test_visitors: int = Field(default=400_000, ge=100)
    test_window_days: int = Field(default=7, ge=1, le=90)
    test_method: Literal["spending", "fixed"] = "spending"

    shopify_webhook_secret: SecretStr | None = None
    woocommerce_webhook_secret: SecretStr | None = None

    rate_limit: int = Field(default=100, ge=0)
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = []


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        name = f"COPYLIFT_{problem['loc'][0]}".upper()
        raise InputError(f"{name} is not valid: {problem['msg'].lower()}. Correct or unset it.") from None
