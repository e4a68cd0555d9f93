"""Turns plain data into typed settings, with errors that name the file and the key."""

import reprlib
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args, get_origin

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from mnobench.api import Named, Recipe
from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.suite.document import MAX_VALUES, Word

T = TypeVar("T")

_WORDING = {
    "greater": "a number greater",
    "less": "a number less",
    "a valid dictionary": "keys with values",
}


class Typed(str):
    """Text from the command line. As a path, it is relative to the working folder."""


@dataclass(eq=False)
class Paths:
    """Watches the paths that a suite and its card files name."""

    confined: bool = False
    """Whether they must stay below their folder, as in a suite from someone's results."""
    seen: dict[tuple[str, str], Path] = field(default_factory=dict)
    """The absolute form of each, by the `last_step` of its key and by its text."""


def last_step(key: str) -> str:
    """`path` for `datasets[0].settings.path[1]`."""
    return spelling(key.rpartition(".")[2].partition("[")[0])


@dataclass(frozen=True)
class Place:
    """Where a value was written: a file or an option, and a key in it. Errors start with this."""

    origin: str
    folder: Path = Path()
    """The folder that relative paths start from."""
    key: str = ""
    paths: Paths | None = field(default=None, compare=False, repr=False)

    def __truediv__(self, key: str | int) -> Self:
        step = f"[{key}]" if isinstance(key, int) else f".{key}" if self.key else key
        return replace(self, key=self.key + step)

    def error(self, message: object) -> InputError:
        where = (_visible(text) for text in (self.origin, self.key))
        return InputError(": ".join(filter(None, (*where, str(message)))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Prefix this place to any `InputError` that the block raises."""
        try:
            yield
        except InputError as error:
            raise self.error(error) from error

    def path(self, text: str | Path) -> Path:
        """The absolute form of a path that was written here."""
        try:
            if not str(text).isprintable():
                raise RuntimeError("it holds a control character")
            folder = Path() if isinstance(text, Typed) else self.folder
            path = (folder / (own := Path(text).expanduser())).absolute()
            if self.paths and isinstance(text, str):  # a Path has been here before
                if self.paths.confined and (own.is_absolute() or ".." in own.parts):
                    raise RuntimeError(f"it leads out of {folder}")
                self.paths.seen[last_step(self.key), text] = path
        except RuntimeError as error:  # also ~nobody
            raise self.error(f"{brief(str(text))} is not a usable path: {error}") from None
        return path


def _visible(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def brief(value: object) -> str:
    return "nothing" if value is None else reprlib.repr(value)


def validate(cls: type[T], data: Any, place: Place) -> T:
    """Build the settings class `cls` from plain data, or raise `InputError` at `place`."""
    data = _with_defaults(cls, tidy(cls, data, place))
    if not getattr(cls, "holds_settings", False):
        data = _truths(data)
    try:
        return _adapter(cls).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as failure:
        error = max(failure.errors(), key=lambda e: (len(e["loc"]), e["type"] == "value_error"))
    except PydanticUserError as failure:
        problem = str(failure).splitlines()[0]
        raise place.error(f"{cls.__name__} has a setting of an unusable type: {problem}") from None
    value = data
    for step in error["loc"]:  # pydantic's path also names the members of unions
        steps = range(len(value)) if isinstance(value, list | tuple) else value
        if isinstance(value, Mapping | list | tuple) and step in steps:
            place, value = place / step, value[step]  # type: ignore[index]
    if error["type"] == "missing" and isinstance(value, Mapping):
        raise place.error(f'the key "{error["loc"][-1]}" is required')
    if error["type"] == "missing":
        raise place.error(f"expected more items, got {brief(value)}")
    if error["type"] == "is_instance_of" and error["ctx"]["class"] == "Named":
        raise place.error(f"expected one name, got {brief(value)}")
    if error["type"] == "value_error":
        raise place.error(error["ctx"]["error"])
    expected = error["msg"].replace("Input should be", "expected").split(", unable to")[0]
    for theirs, ours in _WORDING.items():
        expected = expected.replace(f"expected {theirs}", f"expected {ours}")
    raise place.error(f"{expected}, got {brief(error['input'])}")


def _truths(value: Any) -> Any:
    """Turn each remaining yes, no, on or off into a bool. `tidy` has kept those that are text."""
    if type(value) is dict:
        return {str(k) if isinstance(k, Word) else k: _truths(item) for k, item in value.items()}
    if type(value) is list:
        return [_truths(item) for item in value]
    return value.truth if isinstance(value, Word) else value


@cache
def _adapter(cls: type) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def field_values(settings: Any) -> dict[str, Any]:
    return {f.name: getattr(settings, f.name) for f in fields(settings) if f.init}


def merge(base: Any, changes: Any) -> Any:
    """`base` with some keys changed, at any depth."""
    if is_dataclass(base) and not isinstance(base, type) and isinstance(changes, Mapping):
        base = field_values(base)
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: merge(base.get(key), value) for key, value in changes.items()}}


def _with_defaults(cls: type, data: Any) -> Any:
    """Where only some keys of a nested group are set, fill in the rest from its default."""
    if not isinstance(data, dict):
        return data
    defaults = {key: getattr(cls, key, None) for key in data}
    return data | {k: merge(v, data[k]) for k, v in defaults.items() if is_dataclass(v)}


def tidy(hint: Any, value: Any, place: Place) -> Any:
    """Normalise how a value of type `hint` was written, and refuse unknown keys.

    Keys and choices may have any letter case, and `-` for `_`. One item may stand for a list, and
    an empty key for an empty mapping. Paths become absolute.
    """
    options = _options(hint)
    if value is None and type(None) in options:
        return None
    if isinstance(value, Word) and str in options and bool not in options:
        return str(value)
    if hasattr(value, "tolist") and any(map(_is_plain, options)):  # NumPy's numbers and arrays
        value = value.tolist()
    for option in options:
        origin, args = get_origin(option), get_args(option)
        if origin is Named:
            return _named(args[0], value, place)
        if isinstance(option, type) and is_dataclass(option):
            if value is None or isinstance(value, Mapping):
                return _tidy_fields(option, value or {}, place)
            if len(options) == 1 and not isinstance(value, option):
                raise place.error(f"expected keys with values, got {brief(value)}")
        elif origin in (dict, Mapping) and value is None:
            return {}
        elif origin is list or (origin is tuple and args[-1:] == (...,)):
            if isinstance(value, list | tuple | range):
                if value[MAX_VALUES:]:
                    raise place.error(f"more than the limit of {MAX_VALUES:,} values")
                return [tidy(args[0], item, place / i) for i, item in enumerate(value)]
            if all(other in (option, type(None)) for other in options):
                return [] if value is None else [tidy(args[0], value, place)]
        elif origin is Literal and isinstance(value, str):
            value = next((a for a in args if spelling(a) == spelling(value)), value)
        elif option is Path and isinstance(value, str | Path):
            return place.path(value)
    return value


def _named(base: type, value: Any, place: Place) -> Any:
    if isinstance(value, list | tuple):  # a sweep
        return [_named(base, item, place) for item in value]
    if not isinstance(value, Named):
        value = Named(base, value)
        value.place = place
    return value


def _is_plain(hint: Any) -> bool:
    return (get_origin(hint) or hint) in (int, float, list, tuple)


def _options(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return _options(get_args(hint)[0])
    if get_origin(hint) in (typing.Union, types.UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [hint]


def spelling(word: object) -> str:
    """The normal form of a key or a choice: lower case, with `_` between words."""
    return str(word).strip().lower().replace("-", "_").replace(" ", "_")


@cache
def _hints(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {f.name: hints[f.name] for f in fields(cls) if f.init}


def takes_one_value(cls: Any, key: object) -> bool:
    """Whether a setting of a class can only be a number, a truth value or a word."""
    try:
        hints = _hints(cls) if isinstance(cls, type) and is_dataclass(cls) else {}
    except NameError:
        return False
    hint = next((hint for name, hint in hints.items() if spelling(name) == spelling(key)), Any)
    single = (int, float, bool, str, type(None), Literal, Named)
    return all((get_origin(option) or option) in single for option in _options(hint))


def unknown_key(key: str, known: Collection[str]) -> str:
    """The error message for a key that is not among `known`."""
    if "training" in known and spelling(key) in _hints(Recipe):
        return f'unknown key. Did you mean "training.{spelling(key)}"?'
    listed = f" Expected one of: {', '.join(known)}." if known else " There are none here."
    if "settings" in known:
        listed += " Those that `mnobench show` lists go under `settings`."
    return f"unknown key.{suggest(key, known) or listed}"


def _tidy_fields(cls: type, data: Mapping[Any, Any], place: Place) -> dict[str, Any]:
    try:
        hints = _hints(cls)
    except NameError as error:
        raise place.error(f"an annotation of {cls.__name__} cannot be resolved: {error}") from None
    tidied: dict[str, Any] = {}
    for key, value in data.items():
        spelled = (name for name in hints if spelling(name) == spelling(key))
        name = str(key) if key in hints else next(spelled, None)
        if name is None:
            raise (place / str(key)).error(unknown_key(str(key), hints))
        if name in tidied:
            raise (place / str(key)).error(f'the key "{name}" is set twice')
        tidied[name] = tidy(hints[name], value, place / name)
    return tidied
