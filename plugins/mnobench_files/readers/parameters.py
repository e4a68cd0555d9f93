"""JSON, in which a run often keeps its parameters."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from mnobench import InputError
from mnobench_files.readers.containers import Arrays, ShippedReader
from mnobench_files.readers.trees import flatten

_MAX_BYTES = 2**24


class Json(ShippedReader):
    """Each number, text or list of numbers under its name, nested ones as `fluid/nu`."""

    endings = (".json",)

    def _read(self, path: Path) -> Arrays:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {_MAX_BYTES >> 20} MiB")
        return flatten(path, json.loads(path.read_bytes()), _text)


def _text(value: Any) -> Any:
    return np.array(value) if isinstance(value, str) else None
