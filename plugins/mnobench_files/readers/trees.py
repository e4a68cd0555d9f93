"""Nested dicts and lists of arrays as keys, such as `data/u`. Lists of samples are stacked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench_files.readers.containers import MAX_KEYS, Array, Arrays, Index, too_many_keys

MAX_DEPTH = 16
_LISTED = 16  # the items of a longer list get no keys of their own, only `*`

Leaf = Callable[[Any], Any]
"""Turns a library's object into an array, a dict or a list, or None if it holds no data."""


def flatten(path: Path, content: Any, leaf: Leaf, name: str = "") -> Arrays:
    """The arrays in nested dicts and lists, by key.

    Without a `name`, a bare array is `data`, a list's items are `data/0` and so on, and their stack
    is `*`.
    """
    arrays: Arrays = {}
    for visited, (key, array) in enumerate(_walk(path, content, leaf, name, 0)):
        if visited > 8 * MAX_KEYS or len(arrays) > MAX_KEYS:
            raise too_many_keys(path)
        if array is not None:
            arrays[key] = array
    return arrays


def _walk(
    path: Path, node: Any, leaf: Leaf, key: str, depth: int
) -> Iterator[tuple[str, Array | None]]:
    if depth > MAX_DEPTH:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep")
    node = _plain(node, leaf)
    yield key or "data", Array.of(node) if isinstance(node, np.ndarray) else None
    if isinstance(node, Mapping):
        for name, item in node.items():
            yield from _walk(path, item, leaf, _joined(key, name), depth + 1)
    elif isinstance(node, list) and node:
        first = _of_sample(path, node[0], leaf, depth)
        for steps, array in first.items() if node[1:] else ():
            parts = partial(_part, node, leaf, steps)
            names = [_joined(key, i, *steps) for i in range(len(node))]
            stack = stacked(path, names, array.shape, partial(nullcontext, parts), array.dtype)
            yield _joined(key, "*", *steps), stack
        for i, item in enumerate(node if len(node) <= _LISTED or () in first else ()):
            if i < MAX_KEYS // 2:
                yield from _walk(path, item, leaf, _joined(key or "data", i), depth + 1)


def _of_sample(path: Path, node: Any, leaf: Leaf, depth: int) -> dict[tuple[Any, ...], Any]:
    """The arrays of one sample, each under the keys and indices that lead to it."""
    found, waiting, visited = {}, [((), node)], 0
    while waiting:
        steps, node = waiting.pop(0)
        if (visited := visited + 1) > MAX_KEYS:
            raise too_many_keys(path)
        if isinstance(node := _plain(node, leaf), np.ndarray):
            found[steps] = node
        elif isinstance(node, Mapping | list) and depth + len(steps) < MAX_DEPTH:
            items = node.items() if isinstance(node, Mapping) else enumerate(node[:_LISTED])
            waiting += [((*steps, step), item) for step, item in items]  # type: ignore[misc]
    return found


def _plain(node: Any, leaf: Leaf) -> Any:
    if not isinstance(node, Mapping | list | tuple | int | float | complex):
        node = leaf(node)
    if isinstance(node, list | tuple):
        numbers = node and all(isinstance(item, int | float) for item in node)
        return np.array(node) if numbers else node if isinstance(node, list) else list(node)
    return np.array(node) if isinstance(node, int | float | complex) else node


def _joined(*steps: object) -> str:
    return "/".join(str(step) for step in steps if step != "")


def _part(items: list[Any], leaf: Leaf, steps: Sequence[Any], number: int) -> Any:
    node = _plain(items[number], leaf)
    try:
        for step in steps:
            node = _plain(node[step], leaf)
    except (LookupError, TypeError):
        return None
    return node


def stacked(
    path: Path, names: Sequence[str], shape: tuple[int, ...], opener: Any, dtype: np.dtype[Any]
) -> Array:
    """Stacks arrays along a new first axis. `opener` gives a function from number to array."""

    base = Array(shape=(len(names), *shape), dtype=dtype, open=opener)
    return base.through(partial(_stack, path, names, shape), parts=opener)


def _stack(
    path: Path, names: Sequence[str], shape: tuple[int, ...], get: Any, index: Index
) -> NDArray[Any]:
    parts = []
    for number in range(len(names))[index[0]]:
        if (found := getattr(part := get(number), "shape", None)) != shape:
            got = "it is missing" if found is None else f"its shape is {list(found)}"
            raise InputError(
                f"{path}: {names[number]}: expected {list(shape)} as in the first group; {got}"
            )
        parts.append(part[index[1:]])
    return np.stack(parts)
