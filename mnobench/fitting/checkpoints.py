"""Keeps the state of one fit in the cache, so that a stopped run can carry on."""

import io
import logging
import os
import pickle
import time
from collections.abc import Callable
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError
from torch import nn

from mnobench.api import NonNegative
from mnobench.api.training import Stateful
from mnobench.errors import InputError
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest

log = logging.getLogger("mnobench")

_STAGE = "checkpoints"
_HELD_BYTES = 2**26
_SHARE = 0.01  # the largest share of a fit's time that is spent on writing checkpoints
_SOON = 5  # seconds since the last write after which a finished call is written at once
_NOT_PLAIN = "objects other than tensors, numbers, text, lists and dictionaries"


class Unresumable(Exception):
    """No checkpoint of this fit can be written, for the reason given."""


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
        if not (content := self._cache.get(_STAGE, key)):
            fault = "is damaged"
        elif (state := _decoded(content)) is None:
            fault = f"holds {_NOT_PLAIN}"
        elif fits(state):
            return state
        else:
            fault = "does not fit the model any more"
        log.warning("%s: a checkpoint %s, so that part is trained again", self.label, fault)
        return None

    def save(self, call: int, state: dict[str, Any], *, urgent: bool = True) -> None:
        """Stores the state of one call. Unless `urgent`, it may be held until the next write."""
        start, buffer = time.perf_counter(), io.BytesIO()
        try:
            torch.save(state, buffer)
        except Exception as error:  # pickle has no one error for what it cannot store
            raise Unresumable(f"its state holds {_NOT_PLAIN} ({error})") from error
        self._held[call] = buffer.getvalue()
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


def _decoded(content: bytes) -> dict[str, Any] | None:
    try:
        return torch.load(io.BytesIO(content), weights_only=True)  # this runs no code from the file
    except pickle.UnpicklingError:
        return None


class Learner:
    """What a call of `minimize` changes besides its loop: the model, and the callbacks' `state`."""

    def __init__(self, model: nn.Module, state: Stateful | None, *, complete: bool) -> None:
        self._model, self._state = model, state
        self.complete = complete
        """False if callbacks may keep something that is in neither."""

    def state_dict(self) -> dict[str, Any]:
        # A `forward` often counts its steps in a plain attribute, as for a schedule of noise.
        numbers = {
            name: {key: v for key, v in vars(module).items() if type(v) in (bool, int, float)}
            for name, module in self._model.named_modules()
        }
        own = None if self._state is None else self._state.state_dict()
        return {"weights": self._model.state_dict(), "numbers": numbers, "own": own}

    def fits(self, saved: dict[str, Any]) -> bool:
        here, there = (
            {name: tensor.shape for name, tensor in weights.items()}
            for weights in (self._model.state_dict(), saved["weights"])
        )
        return here == there

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self._model.load_state_dict(saved["weights"])
        for name, module in self._model.named_modules():
            vars(module).update(saved["numbers"].get(name, {}))
        if self._state is not None:
            self._state.load_state_dict(saved["own"])
