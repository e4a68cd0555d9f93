"""Digests of settings, from which cache keys and data set ids are made."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from mnobench.api.nested import Named
from mnobench.api.settings import stated
from mnobench.identity.fingerprint import fingerprint

_SCALARS = frozenset({str, int, float, bool, type(None)})
_ENCODER = json.JSONEncoder(sort_keys=True)


def plain(value: Any) -> Any:
    """Settings as JSON data. A path becomes its file name, since contents identify a file."""
    if type(value) in _SCALARS:  # by far the most common case
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Named):
        return plain(value.written)
    if is_dataclass(value) and not isinstance(value, type):
        return plain(stated(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Path):
        return value.name
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    # A function or any other object. Its repr may hold an address, and says nothing of its code.
    return f"<{getattr(value, '__name__', type(value).__name__)} {fingerprint(value)[0][:16]}>"


def digest(*values: Any) -> str:
    """A 32-digit hash of settings. Stored ids depend on it, so it must never change."""
    return hashlib.sha256(_ENCODER.encode(plain(values)).encode()).hexdigest()[:32]
