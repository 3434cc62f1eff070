"""The settings that determine a backtest's results. See conf/experiment/backtest.yaml."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from denseridge.core.settings_errors import convert_validation_error
from denseridge.data import Panel
from denseridge.errors import InputError
from denseridge.files import BUILTIN_CONFIG_DIRECTORY

MAX_PERIODS = 240  # for lags, horizons and publication lags
MAX_PREDICTOR_LAGS = 12
DEFAULT_ESTIMATOR = "blend"  # of `forecast`
DEFAULT_WINDOWS = {12: 120, 4: 80}  # by periods per year
TargetForm = Literal["auto", "growth", "level", "change", "cumulative", "transformed"]


def _load_defaults() -> dict[str, Any]:
    config = yaml.safe_load(
        (BUILTIN_CONFIG_DIRECTORY / "experiment" / "backtest.yaml").read_bytes()
    )
    grid = config["grid"]
    return {**config["data"], "lags": grid["q"][0], "horizon": grid["horizon"][0]}


DEFAULTS: dict[str, Any] = _load_defaults()


def _parse_window(value: Any) -> int | str:
    if value in ("auto", "expanding"):
        return value
    if not str(value).isdecimal():
        raise ValueError("it must be a number of periods, auto or expanding")
    return int(value)


def _coerce_name_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int) else value


class BacktestSettings(BaseModel):
    """The settings of one cell: the keys of a backtest's `data` that do not concern the file.

    The defaults are those of `experiment=backtest`, and docs/forecasting.md explains each key.

    Examples
    --------
    >>> BacktestSettings(target="GDP", horizon=4).lags
    3
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, validate_default=True
    )

    target: str
    form: TargetForm = DEFAULTS["form"]
    lags: int = Field(DEFAULTS["lags"], ge=0, le=MAX_PERIODS)
    horizon: int = Field(DEFAULTS["horizon"], ge=1, le=MAX_PERIODS)
    window: Annotated[int | str, PlainValidator(_parse_window)] = DEFAULTS["window"]
    min_window: int = Field(DEFAULTS["min_window"], ge=1)
    outliers: Literal["clip", "keep", "blank_full_sample"] = DEFAULTS["outliers"]
    max_missing: float = Field(DEFAULTS["max_missing"], ge=0, le=0.5)
    publication_lags: Any = DEFAULTS["publication_lags"]
    predictor_lags: int = Field(DEFAULTS["predictor_lags"], ge=0, le=MAX_PREDICTOR_LAGS)
    bridge: bool = DEFAULTS["bridge"]
    exclude: Annotated[tuple[str, ...], BeforeValidator(_coerce_name_list)] = DEFAULTS["exclude"]
    shuffle: bool = DEFAULTS["shuffle"]

    @property
    def min_training_rows(self) -> int:
        """The minimum number of training rows.

        Each of five blocked folds then trains on at least `lags + 8` rows, after dropping the
        `horizon - 1` rows on either side of its validation block.
        """
        return -(-5 * (2 * (self.horizon - 1) + self.lags + 8) // 4)


def parse_backtest_settings(settings: Mapping[str, Any], config_path: str) -> BacktestSettings:
    """Validate `settings`. An InputError names the invalid setting under `config_path`."""
    try:
        return BacktestSettings.model_validate(settings)
    except ValidationError as error:
        raise convert_validation_error(error, config_path, BacktestSettings) from None


def resolve_target_names(targets: Any, panel: Panel) -> list[str]:
    """Return the distinct names in `targets`: one name, several names, or "all".

    "all" selects every series of `panel`, unless a series has that name.
    """
    if isinstance(targets, str) or not isinstance(targets, Iterable):
        return (
            list(panel.codes) if targets == "all" and "all" not in panel.codes else [str(targets)]
        )
    if not (names := list(dict.fromkeys(map(str, targets)))):
        raise InputError("The list of targets is empty. Name at least one series.")
    return names
