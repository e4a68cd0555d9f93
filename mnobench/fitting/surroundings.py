"""Records the changes that training makes to the model and to the objects its callbacks hold.

A resumed fit reruns the plugin's `fit` up to the call that was stopped, which recreates those
objects. A checkpoint holds the changes made to them during that call. Each object is identified by
its path: the attributes and keys that lead to it from the model or a callback.
"""

import random
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mnobench.identity.origin import is_local
from mnobench.isolation import stamp
from mnobench.storage.states import SCALARS, is_plain

Path = tuple[str | int, ...]
Change = tuple[Path, str, Any]

_Access = tuple[Callable[[Any], Any], Callable[[Any, Any], object]]
"""A getter and a setter for an object whose state is not in its attributes."""
_GENERATORS: dict[type, _Access] = {
    torch.Generator: (lambda g: g.get_state(), lambda g, state: g.set_state(state)),
    random.Random: (lambda g: g.getstate(), lambda g, state: g.setstate(state)),
    np.random.RandomState: (lambda g: g.get_state(), lambda g, state: g.set_state(state)),
    np.random.Generator: (
        lambda g: g.bit_generator.state,
        lambda g, state: setattr(g.bit_generator, "state", state),
    ),
}


class Unsaved(Exception):
    """Part of the state is of a kind that no checkpoint can hold."""


class _Found(NamedTuple):
    value: Any
    mark: Any
    """A fingerprint of the value, which changes when the value is modified."""
    first: bool
    """False where an earlier path leads to the same object."""


class Surroundings:
    def __init__(self, model: nn.Module, callbacks: Mapping[str, Any], package: str) -> None:
        """Torch modules are searched, and objects whose class is local or from `package`."""
        self._roots, self._package = {"model": model, **callbacks}, package
        self._is_local = cache(is_local)
        self._before = self._survey()
        self._homes = {id(f.value): path for path, f in self._before.items() if f.first}
        self._weights = {id(tensor) for tensor in (*model.parameters(), *model.buffers())}

    def changes(self) -> list[Change]:
        found: list[Change] = []
        whole: Path | None = None
        for path, (value, mark, first) in self._survey().items():
            if whole and path[: len(whole)] == whole:
                continue
            old = self._before.get(path)
            same = old is not None and old.value is value
            if isinstance(value, Iterator):
                raise Unsaved(f"an iterator ({type(value).__name__})")
            if type(value) in SCALARS:
                if old is None or old.mark != mark:
                    found.append((path, "set", value))
            elif not same and (home := self._homes.get(id(value))):
                found.append((path, "link", home))
            elif not same and is_plain(value):
                found.append((whole := path, "set", value))
            elif not same and (mark is not None or self._parts(value)):
                raise Unsaved(f"a {type(value).__name__} that is made during training")
            if (home := self._homes.get(id(value))) is None or not first or type(value) in SCALARS:
                continue
            if access := _access(value):
                found.append((home, "state", _checked(access[0](value))))
            elif self._before[home].mark != mark or id(value) in self._weights:
                if isinstance(value, Tensor) or is_plain(value):
                    found.append((home, "fill", value))
                    whole = path
                elif not isinstance(value, dict):
                    raise Unsaved(f"a {type(value).__name__} of objects that changes its length")
        return found

    def fits(self, changes: list[Change]) -> bool:
        """Whether every path in `changes` exists here, so that the changes can be applied."""

        def check(path: Path, how: str, value: Any) -> bool:
            if how in ("set", "link"):
                return path[:-1] in self._before and (how == "set" or value in self._before)
            return path in self._before

        return all(check(*change) for change in changes)

    @torch.no_grad()
    def apply(self, changes: list[Change]) -> None:
        for path, how, value in changes:
            if how in ("set", "link"):
                new = value if how == "set" else self._before[value].value
                _put(self._before[path[:-1]].value, path[-1], new)
            elif access := _access(target := self._before[path].value):
                access[1](target, value)
            else:
                _fill(target, value)

    def _survey(self) -> dict[Path, _Found]:
        """Every reachable object by its path, in depth-first order."""
        found: dict[Path, _Found] = {}
        seen: set[int] = set()
        waiting: list[tuple[Path, Any]] = [((), self._roots)]
        while waiting:
            path, value = waiting.pop()
            first = type(value) not in SCALARS and id(value) not in seen
            seen.add(id(value))
            found[path] = _Found(value, _mark(value), first)
            if first:
                parts = reversed(self._parts(value).items())
                waiting += [((*path, key), part) for key, part in parts]
        return found

    def _parts(self, value: Any) -> dict[Any, Any]:
        if isinstance(value, dict):
            return {key: part for key, part in value.items() if type(key) in (str, int)}
        if isinstance(value, list | tuple | deque):
            return dict(enumerate(value))
        if isinstance(value, CellType):
            with suppress(ValueError):  # the cell is empty
                return {"": value.cell_contents}
        if isinstance(value, FunctionType):
            return dict(enumerate([value.__defaults__, *(value.__closure__ or ())]))
        if isinstance(value, MethodType):
            return {"self": value.__self__}
        if isinstance(value, partial):
            return dict(enumerate([value.func, value.args, value.keywords]))
        module = type(value).__module__
        own = module.partition(".")[0] == self._package or self._is_local(module)
        if isinstance(value, nn.Module | SimpleNamespace) or (own and not _access(value)):
            return getattr(value, "__dict__", {})
        return {}


def _access(value: Any) -> _Access | None:
    if hasattr(type(value), "load_state_dict") and not isinstance(value, nn.Module):
        return lambda o: o.state_dict(), lambda o, state: o.load_state_dict(state)
    return next((pair for kind, pair in _GENERATORS.items() if isinstance(value, kind)), None)


def _checked(state: Any) -> Any:
    if not is_plain(state):
        raise Unsaved("an optimizer or schedule with objects in its state")
    return state


def _mark(value: Any) -> Any:
    if type(value) in SCALARS:
        return repr(value)
    if isinstance(value, Tensor):
        return stamp(value) if value.layout == torch.strided else None
    if isinstance(value, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(value).data) if is_plain(value) else None
    if isinstance(value, dict | set):
        return list(value)
    if isinstance(value, list | deque):
        return len(value)
    return "state" if _access(value) else None


def _put(owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, CellType):
        owner.cell_contents = value
    elif isinstance(owner, dict | list | deque):
        owner[key] = value
    else:
        vars(owner)[key] = value


def _fill(target: Any, value: Any) -> None:
    """Overwrites `target` in place, so that every reference to it sees the new value."""
    if isinstance(target, Tensor):
        if target.shape == value.shape:
            target.copy_(value)
        else:
            target.data = value
    elif isinstance(target, np.ndarray):
        target[...] = value
    else:
        target.clear()
        (target.update if isinstance(target, dict | set) else target.extend)(value)
