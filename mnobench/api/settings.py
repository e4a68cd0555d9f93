"""Typed settings. A component is a frozen dataclass, and its fields are what a suite can set."""

from contextlib import suppress
from dataclasses import field, fields
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Settings:
    """Base of every component. Raise `ValueError` in `__post_init__` to refuse a combination.

    Cache keys cover the files and folders that settings name. Any component may list others that
    it reads in a method `files`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False
    )


def added(default: T) -> T:
    """The default of a setting that is newer than results which must still compare.

    Ids and files hold such a setting only where it has another value. So the default must do what
    the component did before, and must never change.
    """
    return field(default=default, metadata={"added": True})


def stated(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that ids and files hold."""
    values = ((f, getattr(settings, f.name)) for f in fields(settings) if f.init)
    values = ((f, v) for f, v in values if not f.metadata.get("checks_only"))
    return {f.name: v for f, v in values if not (f.metadata.get("added") and _same(v, f.default))}


def _same(value: Any, default: Any) -> bool:
    return not hasattr(value, "shape") and bool(value == default)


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
