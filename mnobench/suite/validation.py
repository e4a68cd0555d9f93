"""Turns plain data into typed settings, with errors that name the file and the key."""

import reprlib
import types
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from mnobench.errors import InputError
from mnobench.registry import suggest

T = TypeVar("T")


@dataclass(frozen=True)
class Place:
    """Where a value was written."""

    origin: str
    folder: Path = Path()
    """What relative paths start from."""
    key: str = ""

    def __truediv__(self, key: str | int) -> Self:
        step = f"[{key}]" if isinstance(key, int) else f".{key}" if self.key else key
        return replace(self, key=self.key + step)

    def error(self, message: object) -> InputError:
        return InputError(": ".join(filter(None, (self.origin, self.key, str(message)))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this place to an `InputError` from within."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from error


def validate(cls: type[T], data: Any, place: Place) -> T:
    """An instance of the settings class `cls`."""
    try:
        data = tidy(cls, data, place)
        return _adapter(cls).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as failure:
        error = max(failure.errors(), key=lambda found: len(found["loc"]))
    value = data
    for step in error["loc"]:  # pydantic's path also names the members of unions
        steps = range(len(value)) if isinstance(value, list | tuple) else value
        if isinstance(value, Mapping | list | tuple) and step in steps:
            place, value = place / step, value[step]  # type: ignore[index]
    if error["type"] == "missing":
        raise place.error(f'the key "{error["loc"][-1]}" is required')
    if error["type"] == "value_error":
        raise place.error(error["ctx"]["error"])
    expected = error["msg"].replace("Input should be", "expected").split(", unable to")[0]
    raise place.error(f"{expected}, got {reprlib.repr(error['input'])}")


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def tidy(hint: Any, value: Any, place: Place) -> Any:
    """Undo harmless variety in how a value of type `hint` was typed, and refuse unknown keys.

    Keys and choices may have any letter case, and `-` for `_`; one item may stand for a list;
    an empty key stands for an empty mapping; paths become absolute.
    """
    options = _options(hint)
    if value is None and type(None) in options:
        return None
    for option in options:
        origin, args = get_origin(option), get_args(option)
        if isinstance(option, type) and is_dataclass(option):
            if value is None or isinstance(value, Mapping):
                return _tidy_fields(option, value or {}, place)
            if len(options) == 1 and not isinstance(value, option):
                raise place.error(f"expected keys with values, got {reprlib.repr(value)}")
        elif origin in (dict, Mapping) and value is None:
            return {}
        elif origin is list or (origin is tuple and args[-1] is ...):
            if isinstance(value, list | tuple | range):
                return [tidy(args[0], item, place / i) for i, item in enumerate(value)]
            if set(options) <= {option, type(None)}:
                return [] if value is None else [tidy(args[0], value, place)]
        elif origin is Literal and isinstance(value, str):
            value = next((a for a in args if _plain(a) == _plain(value)), value)
        elif option is Path and isinstance(value, str | Path):
            return (place.folder / Path(value).expanduser()).absolute()
    return value


def _options(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return _options(get_args(hint)[0])
    if get_origin(hint) in (typing.Union, types.UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [hint]


def _plain(word: object) -> str:
    return str(word).strip().lower().replace("-", "_")


def _tidy_fields(cls: type, data: Mapping[Any, Any], place: Place) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    names = [field.name for field in fields(cls) if field.init]
    tidied: dict[str, Any] = {}
    for key, value in data.items():
        name = key if key in names else next((n for n in names if _plain(n) == _plain(key)), None)
        if name is None:
            known = f" Expected one of: {', '.join(names)}." if names else " There are none here."
            raise (place / str(key)).error(f"unknown key.{suggest(str(key), names) or known}")
        if name in tidied:
            raise (place / str(key)).error(f'the key "{name}" is set twice')
        tidied[name] = tidy(hints[name], value, place / name)
        default = getattr(cls, name, None)
        if is_dataclass(default) and isinstance(tidied[name], dict):  # other keys keep its values
            tidied[name] = {f.name: getattr(default, f.name) for f in fields(default)} | tidied[
                name
            ]
    return tidied
