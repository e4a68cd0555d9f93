"""Keeps the state of one fit in the cache, so that a stopped run can carry on."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mnobench.api import NonNegative
from mnobench.errors import InputError
from mnobench.formats.states import decode_state, encode_state
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest

log = logging.getLogger("mnobench")

_STAGE = "checkpoints"
_HELD_BYTES = 2**26
_SHARE = 0.01  # of a fit's time, at most, goes to checkpoints
_SOON = 5  # seconds of training after which the end of a call is worth writing at once


def interval() -> float | None:
    """The seconds between checkpoints, if the user has set them."""
    text = os.environ.get(name := "MNOBENCH_CHECKPOINT_SECONDS")
    try:
        return TypeAdapter(NonNegative).validate_python(text) if text else None
    except ValidationError:
        raise InputError(f'{name}: expected a number of seconds, got "{text}"') from None


class Checkpoints:
    """One for each call of `minimize`: its end, or the step that it has got to."""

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
        """A state that is not urgent may wait for the next one."""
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


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Notes Ctrl-C and SIGTERM in a list, and acts on them only on leaving.

    A second Ctrl-C does not wait. A second SIGTERM does: a scheduler and the run may both send one.
    """
    received: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}
    usual = {number: act for number, act in usual.items() if act not in (None, signal.SIG_IGN)}

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            received.clear()
            raise KeyboardInterrupt
        received.append(number)

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        for number, act in usual.items():
            signal.signal(number, act)
        if received:
            signal.raise_signal(received[0])
