"""Keeps the state of one fit in the cache, so that a stopped run can carry on."""

import logging
import os
import time
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mnobench.api import NonNegative
from mnobench.errors import InputError
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest
from mnobench.storage.states import decode_state, encode_state

log = logging.getLogger("mnobench")

_STAGE = "checkpoints"
_HELD_BYTES = 2**26
_SHARE = 0.01  # the largest share of a fit's time that is spent on writing checkpoints
_SOON = 5  # seconds since the last write after which a finished call is written at once


def interval() -> float | None:
    """The seconds between checkpoints, if the user has set them."""
    text = os.environ.get(name := "MNOBENCH_CHECKPOINT_SECONDS")
    try:
        return TypeAdapter(NonNegative).validate_python(text) if text else None
    except ValidationError:
        raise InputError(f'{name}: expected a number of seconds, got "{text}"') from None


class Checkpoints:
    """The checkpoints of one fit: the latest state of each call of `minimize`, finished or not."""

    def __init__(self, cache: Cache, key: str, label: str) -> None:
        self._cache, self._key, self.label = cache, key, label
        self._held: dict[int, bytes] = {}
        self._stored: set[int] = set()
        self._interval, self._written, self._cost = interval(), time.perf_counter(), 0.0

    def due(self) -> bool:
        wait = max(60, self._cost / _SHARE) if self._interval is None else self._interval
        return time.perf_counter() - self._written >= wait

    def load(self, call: int, fits: Callable[[Any], bool]) -> dict[str, Any] | None:
        key = digest(self._key, call)
        if not self._cache.path(_STAGE, key).exists():
            return None
        self._stored.add(call)
        if (content := self._cache.get(_STAGE, key)) and fits(state := decode_state(content)):
            return state
        fault = "does not fit the model any more" if content else "is damaged"
        log.warning("%s: a checkpoint %s, so that part is trained again", self.label, fault)
        return None

    def save(self, call: int, state: dict[str, Any], *, urgent: bool = True) -> None:
        """Stores the state of one call. Unless `urgent`, it may be held until the next write."""
        start = time.perf_counter()
        self._held[call] = encode_state(state)
        large = sum(map(len, self._held.values())) > _HELD_BYTES
        if urgent or large or start - self._written > _SOON or self.due():
            for number, content in self._held.items():
                self._stored.add(number)
                self._cache.put(_STAGE, digest(self._key, number), content)
            self._held.clear()
            self._written = time.perf_counter()
            self._cost = self._written - start

    def clear(self) -> None:
        for call in self._stored:
            self._cache.drop(_STAGE, digest(self._key, call))
