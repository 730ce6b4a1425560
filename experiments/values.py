"""The kinds of value that configs hold."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from camprobe.errors import InputError, suggestion
from camprobe.plugins import split_reference


class UnknownKey(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(f"unknown key.{suggestion(key.lower(), known) or ' Known keys: ' + ', '.join(known)}")
        self.key = key


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise UnknownKey(str(key), list(cls.model_fields))
        return {} if values is None else values


def _fraction(value: object) -> float:
    numerator, _, denominator = str(value).partition("/")
    try:
        number = float(numerator) / float(denominator or 1)
    except ValueError, ZeroDivisionError:
        raise ValueError(f"{value!r} is not a number such as 0.03, 1e-3 or 2000/65535") from None
    if number > 1:
        meant = f"{number:g}/65535" + (f" (16-bit counts) or {number:g}/255" if number < 50 else "")
        raise ValueError(f"{value} is above 1, but this is a fraction of the signal range. Did you mean {meant}?")
    if not number > 0:
        raise ValueError(f"must be above 0, not {value}")
    return number


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


def home_expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own raises on a name such as ~old


def _absolute(path: Path) -> Path:
    return home_expanded(path).absolute()


def absolute_reference(reference: str) -> str:
    try:
        path, function = split_reference(reference)
    except InputError as error:
        raise ValueError(str(error)) from None
    return f"{_absolute(path)}:{function}"


def _as_text(value: object) -> object:
    """YAML reads a folder or camera called 2024 as a number."""
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


lower_case = BeforeValidator(lambda value: "none" if value is None else str(value).lower())

Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, BeforeValidator(_fraction)]
Name = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_as_text)]
UserPath = Annotated[Path, BeforeValidator(_as_text), AfterValidator(_absolute)]
FunctionReference = Annotated[str, AfterValidator(absolute_reference)]
