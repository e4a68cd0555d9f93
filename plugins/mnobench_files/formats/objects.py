"""Reads NumPy's arrays of arrays, which are pickles, without calling anything that they name."""

import pickle
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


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

    def numbers(self) -> NDArray[Any]:
        _, shape, kind, fortran, content = self.state
        return np.frombuffer(content, kind.dtype).reshape(shape, order="F" if fortran else "C")


class _Unpickler(pickle.Unpickler):
    """NumPy's own constructors trust their arguments, so stand-ins only collect them."""

    def find_class(self, module: str, name: str) -> type:
        match module.replace("._core", ".core"), name:
            case ("numpy.core.multiarray", "_reconstruct") | ("numpy", "ndarray"):
                return _Array
            case "numpy", "dtype":
                return _Dtype
        raise pickle.UnpicklingError(f"{module}.{name}")


def read_object_array(file: IO[bytes]) -> list[NDArray[Any]] | None:
    """The items of the pickle that follows an .npy header, if all are arrays of numbers."""
    try:
        return [item.numbers() for item in _Unpickler(file).load().state[-1]]
    except (pickle.UnpicklingError, AttributeError, LookupError, TypeError, ValueError):
        return None
