"""Pickles that carry the user's own code, for workers that cannot import it."""

import io
import sys
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from mnobench.errors import InputError
from mnobench.identity.origin import is_local

_CACHED_FUNCTION = type(lru_cache(lambda: None))
_registering = threading.RLock()  # cloudpickle's list of modules to send by value is global


def pack(value: object) -> bytes:
    """Pickle `value`, with any local code in it, for a process that has the same packages."""
    buffer = io.BytesIO()
    pickler = _Pickler(buffer)
    with _registering:
        try:
            pickler.dump(value)
        except Exception as error:
            raise InputError(
                f"a component uses a value that cannot be sent to a worker process ({error}). "
                "Create it inside a method, or run with 0 workers."
            ) from error
        finally:
            for module in pickler.registered:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        # cloudpickle fails on these two: the first holds a lock, the second is sent by name.
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, _CACHED_FUNCTION) and is_local(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ModuleType):
            self._send_by_value(value.__name__)
        elif isinstance(value, type | FunctionType):
            self._send_by_value(value.__module__)
        return super().reducer_override(value)

    def _send_by_value(self, name: str) -> None:
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None) or ".py"
        if module is None or not file.endswith(".py") or not is_local(name):
            return
        known = cloudpickle.list_registry_pickle_by_value()
        if module.__name__ == name != "__main__" and name not in known:
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
