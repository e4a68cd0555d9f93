"""A digest of code as it is in memory, for components that have no package.

Hashing a source file would not do: a notebook's classes have none, and a script also holds its
suite and its plots. So this follows what a component can reach: its methods, the local functions
and classes that they name, and the values of their globals and closures. File names and line
numbers are ignored.
"""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from mnobench.identity.origin import is_local, is_plugin

# What Python and libraries attach to a class or module, some of it only once it has been used.
_BOOKKEEPING = frozenset(
    "__annotations__ __annotate_func__ __annotations_cache__ __builtins__ __cached__ "  # noqa: SIM905
    "__dataclass_fields__ __dataclass_params__ __dict__ __doc__ __file__ __firstlineno__ "
    "__loader__ __module__ __name__ __orig_bases__ __package__ __path__ __repr__ __slotnames__ "
    "__spec__ __warningregistry__ __weakref__ _abc_impl".split()
)
_METHOD_KINDS = (classmethod, staticmethod)


def fingerprint(value: object) -> tuple[str, set[str], set[str]]:
    """The digest of `value`, the plugin modules that it uses, and the other packages it uses."""
    walk = _Walk()
    return walk.digest(value), walk.plugins, walk.libraries


class _Walk:
    def __init__(self) -> None:
        self.plugins: set[str] = set()
        self.libraries: set[str] = set()
        # Each entry keeps its object alive, so that its id is not used again.
        self._seen: dict[int, tuple[object, str]] = {}

    def digest(self, value: Any) -> str:
        if type(value) in (bool, int, float, complex, type(None)):
            return repr(value)
        if type(value) in (str, bytes):
            data = value if isinstance(value, bytes) else value.encode(errors="surrogatepass")
            return type(value).__name__ + hashlib.sha256(data).hexdigest()
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, "cycle")
            parts = " ".join([type(value).__name__, *map(self.digest, self._parts(value))])
            self._seen[id(value)] = (value, hashlib.sha256(parts.encode()).hexdigest()[:32])
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[object]:
        if type(value) in (list, tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            yield from (value.co_freevars, value.co_exceptiontable)
        elif isinstance(value, ModuleType):
            yield _members(value) if is_local(value.__name__) else self._installed(value.__name__)
        elif isinstance(value, type | FunctionType):
            yield value.__qualname__
            if not is_local(value.__module__):
                yield self._installed(value.__module__)
            elif isinstance(value, type):
                yield from (value.__bases__, _members(value))
            else:
                yield from _function(value)
        else:
            yield from _object(value)

    def _installed(self, module: str | None) -> tuple[str, str]:
        module = module or ""
        if is_plugin(module):
            self.plugins.add(module)
        elif module:
            self.libraries.add(module.partition(".")[0])
        package = sys.modules.get(module.partition(".")[0])
        return module, str(getattr(package, "__dict__", {}).get("__version__", ""))


def _members(owner: object) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if name not in _BOOKKEEPING}


def _function(function: FunctionType) -> Iterator[object]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    if not is_local(function.__globals__.get("__name__", "__main__")):  # a library's decorator
        return
    for step in _instructions(function.__code__):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield function.__globals__.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            with suppress(Exception):  # if it matters, the cell will fail and say so
                yield import_module(step.argval or function.__globals__["__package__"])


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _object(value: Any) -> Iterator[object]:
    yield type(value)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):  # its pickle holds a memory address
        flat = value.detach().cpu().to_dense().resolve_conj().contiguous().flatten()
        yield from (str(value.dtype), tuple(value.shape), flat.view(torch.uint8).numpy().tobytes())
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, cached_property):
        yield value.func
    elif "__wrapped__" in getattr(value, "__dict__", ()) or type(value) in _METHOD_KINDS:
        yield value.__wrapped__
    else:
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            state = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:  # a lock, an open file: its type is all that can be said
            return
        for part in [state] if isinstance(state, str) else state:
            yield list(part) if isinstance(part, Iterator) else part
