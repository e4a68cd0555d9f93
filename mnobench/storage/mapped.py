"""The cache's private format for a split that is memory-mapped.

A file holds room for a checksum, then each array, then a JSON table of the arrays, and last the
length of that table.
"""

import json
import math
from collections.abc import Iterable
from mmap import PAGESIZE, mmap
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Samples
from mnobench.storage.samples import arrays, assembled


class PointsDiffer(Exception):
    """The split was to be written with shared query points, but its blocks have different ones."""


def write_split(file: BinaryIO, blocks: Iterable[Samples], rows: int, *, shared: bool) -> None:
    table: dict[str, Any] = {}
    words: dict[str, list[str]] = {}
    start, end, points = 0, PAGESIZE, None
    for block in blocks:
        points = block.inputs.x if points is None else points
        if shared and not (block.inputs.shared and torch.equal(points, block.inputs.x)):
            raise PointsDiffer
        for name, values, axes in arrays(block):
            if not isinstance(values, Tensor):
                words.setdefault(name, []).extend(values)
                continue
            once = axes == "Q" and shared
            if axes == "Q" and not shared:
                values = values.expand(*block.ids.shape, -1, -1)
            array = values.contiguous().numpy()
            if name not in table:
                shape = (1 if once else rows, *array.shape[1:])
                table[name] = (end, array.dtype.str, shape)
                end += math.ceil(math.prod(shape) * array.itemsize / PAGESIZE) * PAGESIZE
            file.seek(table[name][0] + (0 if once else start * array[0].nbytes))
            file.write(array.reshape(-1).data)
        start += len(block)
    file.seek(end)
    text = json.dumps({"arrays": table, "words": words}).encode()
    file.write(text + len(text).to_bytes(8))


def read_split(content: mmap) -> Samples:
    table = json.loads(content[-8 - int.from_bytes(content[-8:]) : -8])
    named: dict[str, Any] = {name: tuple(items) for name, items in table["words"].items()}
    for name, (offset, dtype, shape) in table["arrays"].items():
        named[name] = torch.from_numpy(np.ndarray(shape, dtype, content, offset))
    return assembled(named)
