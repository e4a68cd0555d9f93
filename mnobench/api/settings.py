"""Typed settings. A component is a frozen dataclass, and its fields are what a suite can set."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import field, fields
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field

from mnobench.api.nested import Named, named_in

T = TypeVar("T")


class Settings:
    """The base class of every component.

    Write a subclass as a frozen, keyword-only dataclass. Its fields are the settings that a suite
    can give. The harness checks the values against the fields' types, and `mnobench show` prints
    the string below each field as its help. Raise `ValueError` in `__post_init__` to refuse a
    combination of values.

    Results are cached under the settings, the component's code, and the contents of any file or
    folder that a setting names. If a component reads other files, list them in a method `files`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(
        extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False
    )

    def used_components(self) -> Iterable[Named[Any]]:
        """The other components that this one runs. By default, those that its settings name."""
        return named_in(self)


def added(default: T) -> T:
    """Declares a new setting of a released component, as in `dropout: float = added(0.0)`.

    An ordinary new field would change the component's id, and stored results would no longer
    compare with fresh ones. This one enters ids and files only when it differs from its default.
    So the default must describe the same model or data as before, and must never change.
    """
    return field(default=default, metadata={"added": True})


def stated(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass that ids and files hold."""
    values = ((f, getattr(settings, f.name)) for f in fields(settings) if f.init)
    values = ((f, v) for f, v in values if not f.metadata.get("checks_only"))
    return {f.name: v for f, v in values if not (f.metadata.get("added") and _same(v, f.default))}


def _same(value: Any, default: Any) -> bool:
    value, default = (getattr(v, "written", v) for v in (value, default))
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
