"""Reads pickles of plain arrays without calling anything that they name."""

import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


class NotPlainError(pickle.UnpicklingError):
    """The pickle names something other than arrays, dicts and lists."""


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.state: tuple[Any, ...] = ()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def content(self) -> Any:
        _, shape, kind, fortran, content = self.state
        if isinstance(content, list):  # the items of an array of objects, in C order
            for size in reversed(shape[1:]):
                content = [content[i : i + size] for i in range(0, len(content), size)]
            return content if shape else content[0]
        values = np.frombuffer(_bytes(content), kind.dtype)
        return values.reshape(shape, order="F" if fortran else "C")


class _Buffer(_Array):
    """An array as protocol 5 writes it."""

    def __init__(self, content: Any, kind: Any, shape: Any, order: str, axes: Any = None) -> None:
        self.state, self.axes = (0, shape, kind, order == "F", content), axes

    def content(self) -> NDArray[Any]:
        values = super().content()
        return values if self.axes is None else values.transpose(self.axes)


class _Scalar(_Array):
    def __init__(self, kind: Any, content: Any) -> None:
        self.state = (0, (), kind, False, content)


class _Text:
    """Bytes as the protocols before 3 write them."""

    def __init__(self, text: str, _encoding: str) -> None:
        self.text = text


def _bytes(content: Any) -> Any:
    content = content.text if isinstance(content, _Text) else content
    return content.encode("latin1") if isinstance(content, str) else content


_STAND_INS: dict[tuple[str, str], type] = {
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy", "ndarray"): _Array,
    ("numpy", "dtype"): _Dtype,
    ("numpy.core.numeric", "_frombuffer"): _Buffer,
    ("numpy.core.multiarray", "scalar"): _Scalar,
    ("_codecs", "encode"): _Text,
    ("collections", "OrderedDict"): OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    """Builds stand-ins that only store their arguments, since NumPy's constructors trust theirs."""

    def find_class(self, module: str, name: str) -> type:
        if found := _STAND_INS.get((module.replace("._core", ".core"), name)):
            return found
        raise NotPlainError(f"{module}.{name}")


def load_plain(file: IO[bytes]) -> Any:
    """Loads a pickle with a stand-in for each array. `unpacked` turns one into an array."""
    try:
        return _Unpickler(file, encoding="latin1").load()
    except NotPlainError:
        raise
    except (pickle.UnpicklingError, AttributeError, OverflowError) as error:
        raise ValueError(error) from None


def unpacked(node: Any) -> Any:
    """The array or list that a stand-in describes, or None if it is damaged or something else."""
    try:
        found = node.content() if isinstance(node, _Array) else None
        return found.content() if isinstance(found, _Array) else found
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
