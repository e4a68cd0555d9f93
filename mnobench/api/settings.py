"""Typed settings. A component is a frozen dataclass, and its fields are what a suite can set."""

from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, ConfigDict, Field


class Settings:
    """Base of every component. Raise `ValueError` in `__post_init__` to refuse a combination."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False
    )


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    if isinstance(value, str):  # YAML reads 1e3 and 1e-3 as text
        with suppress(ValueError):
            return float(value)
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_number)]
