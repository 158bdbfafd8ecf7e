"""A test's plan, typed, and its reading from TOML."""

import difflib
import math
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    StringConstraints,
    ValidationError,
    model_validator,
)

from copylift.catalog.fields import IN_LISTINGS, FieldName
from copylift.errors import InputError
from copylift.experiments.metrics import BUILT_IN, MONEY, Metric, find_metric
from copylift.stats.design import Method

MOST_ARMS = 20
LARGEST_FILE = 16 << 20
FOR_LISTINGS = {
    "primary": "sales_per_visitor",
    "secondary": (MONEY, "conversion", "views_per_impression", "order_value"),
}

Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$", max_length=200)]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]


def _as_texts(values: Any) -> Any:
    listed = values if isinstance(values, list | tuple) else [values]
    return [str(value).lower() if isinstance(value, bool) else value for value in listed]


Rules = dict[Name, Annotated[list[Name], BeforeValidator(_as_texts), Field(min_length=1)]]


class Arm(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    name: Name
    copy_set: Name | None = None
    """In a test of copy, an arm without a copy set shows the live copy."""
    value: JsonValue = None
    """What the shop's own code is given; the arm's name by default."""


def _as_arms(arms: Any) -> Any:
    if not isinstance(arms, list | tuple):
        return arms
    return [{"name": arm} if isinstance(arm, str | int | float) else arm for arm in arms]


def _without_repeats(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


Names = Annotated[Sequence[Name], AfterValidator(_without_repeats)]


class Plan(BaseModel):
    """docs/experiments.md describes each field. A wrong one raises InputError, by name."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    key: Name
    arms: Annotated[list[Arm], BeforeValidator(_as_arms), Field(min_length=2, max_length=MOST_ARMS)]
    hypothesis: Text = ""
    field: FieldName = "description"
    """Of the arms' copy sets, from which it is filled in when the plan is stored."""

    seed: Text | None = None
    weights: list[Annotated[float, Field(gt=0, lt=1)]] | None = None
    coverage: float = Field(default=1.0, gt=0, le=1)
    layer: Name | None = None
    layer_range: tuple[float, float] = (0.0, 1.0)
    hash_attribute: Name = "id"
    audience: Rules = Field(default_factory=dict)
    products: Rules = Field(default_factory=dict)
    holdout: bool = False
    assigned_elsewhere: bool = False
    fresh_since: AwareDatetime | None = None

    primary: Name = "rpm"
    secondary: Names = (MONEY, "conversion", "order_value")
    guardrails: Names = ()
    guardrail_margin: float = Field(default=0.05, ge=0, lt=1)
    metrics: dict[Name, Metric] = Field(default_factory=dict)
    segments: Names | None = None
    window_days: int = Field(default=7, ge=1, le=90)
    cuped: bool = True

    method: Method | None = None
    alpha: float = Field(default=0.05, ge=0.001, le=0.2)
    visitors: int | None = Field(default=None, ge=100, le=10**10)
    smallest_lift: float | None = Field(default=None, gt=0, lt=1)
    prior_sd: float | None = Field(default=None, gt=0)

    @property
    def arm_names(self) -> list[str]:
        return [arm.name for arm in self.arms]

    @property
    def shares(self) -> list[float]:
        return self.weights or [1 / len(self.arms)] * len(self.arms)

    @property
    def hash_seed(self) -> str:
        return self.seed or self.key

    @property
    def tests_copy(self) -> bool:
        return any(arm.copy_set for arm in self.arms)

    def tests(self, field: str) -> bool:
        return self.tests_copy and self.field == field

    @property
    def reach(self) -> float:
        """The share of its audience that the test takes."""
        return self.coverage * (self.layer_range[1] - self.layer_range[0])

    @property
    def measured(self) -> dict[str, Metric]:
        """Every metric that a readout needs, the primary one first."""
        names = (self.primary, *self.secondary, *self.guardrails, MONEY)
        return {name: self._metric(name) for name in names}

    def changed(self, **fields: Any) -> "Plan":
        return Plan(**(self.model_dump() | fields))

    def _metric(self, name: str) -> Metric:
        metric = find_metric(name, self.metrics)
        if metric is None:
            known = [*BUILT_IN, *self.metrics]
            raise ValueError(
                f"there is no metric {name!r}.{suggestion(name, known)} "
                f"Use {', '.join(known)} or event:NAME, or define it under [metrics]"
            )
        return metric

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name, count in Counter(self.arm_names).items():
            if count > 1:
                raise ValueError(f"arms: {name!r} is repeated. Give each arm its own name")
        if len(self.shares) != len(self.arms):
            raise ValueError(f"weights: there are {len(self.shares)} for {len(self.arms)} arms")
        if not math.isclose(sum(self.shares), 1, abs_tol=1e-6):
            raise ValueError(f"weights: they sum to {sum(self.shares):g}, not 1. Omit them for equal shares")
        if not 0 <= self.layer_range[0] < self.layer_range[1] <= 1:
            raise ValueError("layer_range: give [start, end] between 0 and 1, such as [0, 0.5]")
        if self.layer is None and self.layer_range != (0, 1):
            raise ValueError("layer_range: name the layer too")
        narrowed = self.tests_copy or self.layer or self.audience or self.products
        if self.holdout and (len(self.arms) != 2 or narrowed or self.coverage > 0.5):
            raise ValueError(
                "holdout: it takes two plain arms, no layer or targeting, and a coverage up to 0.5"
            )
        for name in self.metrics.keys() & BUILT_IN.keys():
            raise ValueError(f"metrics: {name!r} is built in. Give yours another name")
        if "\\u0000" in self.model_dump_json(include={"arms", "metrics"}):
            raise ValueError("an arm's value or a metric holds the character NUL. Remove it")
        primary = self.measured[self.primary]
        if self.field in IN_LISTINGS and primary.per == "views":
            raise ValueError(
                f"primary: {self.primary} is per view, and {self.field} changes which pages are viewed. "
                "Use sales_per_visitor or revenue_per_visitor"
            )
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _names_the_fault(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(fields, dict) and fields.get("field") in IN_LISTINGS:
            fields = FOR_LISTINGS | fields
        try:
            return validate(fields)
        except ValidationError as error:
            raise InputError(" ".join(_describe(problem) for problem in error.errors()[:5])) from None


def _describe(problem: Any) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    match problem["type"]:
        case "extra_forbidden":
            nested = {"arms": Arm.model_fields, "metrics": Metric.model_fields}
            hint = suggestion(str(problem["loc"][-1]), nested.get(problem["loc"][0], Plan.model_fields))
            return f"{place} is not a field.{hint or ' Remove it.'}"
        case "missing":
            return f"{place} is missing."
        case "string_pattern_mismatch":
            return f"{place} is empty or holds a control character."
        case "value_error":
            return f"{place}{': ' if place else ''}{problem['ctx']['error']}."
        case _:
            return f"{place}: {problem['msg'].lower()}."


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def read_plan(path: Path) -> Plan:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"a plan may take {LARGEST_FILE >> 20} MB at most.")
        return Plan.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it with that encoding.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not valid TOML: {error}. Write lines such as key = "name".') from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
