from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from studies import run_cli

from denseridge.core.settings_errors import convert_validation_error
from denseridge.errors import make_unknown_name_error

NAMES = ["ar", "drr", "ls_sp", "pcr", "pcr_cv", "random_forest"]
KEYS = ["data.form", "data.window"]


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("DRR", "drr"),
        ("prc", "pcr"),
        ("pcr-cv", "pcr_cv"),
        ("forest", "random_forest"),
        ("data.windw", "data.window"),
        ("lasso", None),
        ("ols", None),
        ("data.file", None),
        ("", None),
    ],
)
def test_unknown_name_error_suggests_only_similar_names(name, suggestion):
    message = str(make_unknown_name_error("name", name, KEYS if "." in name else NAMES))
    assert (
        f"Did you mean '{suggestion}'?" in message if suggestion else "Did you mean" not in message
    )


class Inner(BaseModel):
    model_config = ConfigDict(extra="forbid")
    digits: int


class Outer(BaseModel):
    count: int = Field(1, ge=1)
    folds: Literal["auto"] | Annotated[int, Field(gt=1)] | list[int] = "auto"
    name: str = Field("a", min_length=1)
    tables: list[Inner] | None = None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"count": 0}, "top.count = 0: it must be at least 1."),
        ({"count": 2.5}, "top.count = 2.5: it must be an integer."),
        ({"folds": "x"}, "top.folds = 'x': it must be 'auto' or an integer or a list, such"),
        ({"name": ""}, "top.name must not be empty."),
        ({"tables": [3]}, "top.tables.0 = 3: it is a section, with the keys digits."),
        ({"tables": [{}]}, "top.tables.0.digits needs a value."),
        ({"tables": [{"digit": 1}]}, "Did you mean 'top.tables.0.digits'?"),
    ],
)
def test_validation_error_names_the_setting_and_its_constraint(settings, message):
    with pytest.raises(ValidationError) as exc_info:
        Outer(**settings)
    assert message in str(convert_validation_error(exc_info.value, "top", Outer))


@pytest.mark.parametrize(
    ("argument", "message"),
    [("forcast", "Did you mean 'forecast'?"), ("seed=1", "denseridge run seed=1")],
)
def test_unknown_command_exits_with_a_suggestion(argument, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_cli(argument)
    assert message in capsys.readouterr().err
