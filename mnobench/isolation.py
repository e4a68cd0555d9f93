"""Keeps a plugin's code and the global state of the process from affecting each other."""

import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch


class _Switch(NamedTuple):
    """One global setting: how to read it, how to write it, and its value inside `isolated`."""

    read: Callable[[], Any]
    write: Callable[[Any], object]
    default: Any = None
    """None leaves the caller's value in place."""


def _flag(owner: object, name: str, default: bool) -> _Switch:
    return _Switch(partial(getattr, owner, name), partial(setattr, owner, name), default)


def _precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # it was lowered for a single backend
        return "high"


def _set_device(device: str) -> None:
    torch.set_default_device(None if device == "cpu" else device)


_SWITCHES = (
    _Switch(torch.get_default_dtype, torch.set_default_dtype, torch.float32),
    _Switch(lambda: str(torch.get_default_device()), _set_device, "cpu"),
    _Switch(torch.is_grad_enabled, torch.set_grad_enabled, True),
    _Switch(torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
    _Switch(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms, False),
    _Switch(_precision, torch.set_float32_matmul_precision, "highest"),
    _Switch(lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal, False),
    *(
        _Switch(
            partial(torch.is_autocast_enabled, d), partial(torch.set_autocast_enabled, d), False
        )
        for d in ("cpu", "cuda")
    ),
    _flag(torch.backends.mkldnn, "enabled", True),
    _flag(torch.backends.cudnn, "benchmark", False),
    _Switch(
        np.geterr,
        lambda actions: np.seterr(**actions),
        {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"},
    ),
    _Switch(torch.get_num_threads, torch.set_num_threads),
    _Switch(os.getcwd, os.chdir),
)


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """Run a block with torch's and NumPy's default settings, and seeded global generators.

    The caller's settings, generators and working folder are restored afterwards.
    """
    before = [switch.read() for switch in _SWITCHES]
    generators = random_states()
    try:
        for switch, value in zip(_SWITCHES, before, strict=True):
            if switch.default not in (None, value):
                switch.write(switch.default)
        torch.manual_seed(seed)
        np.random.seed(divmod(seed, 2**32))
        random.seed(seed)
        yield
    finally:
        for switch, value in zip(_SWITCHES, before, strict=True):
            if switch.read() != value:
                switch.write(value)
        set_random_states(generators)


def random_states() -> tuple[Any, ...]:
    """The states of all global random generators. This does not initialise an unused GPU."""
    gpu = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None
    return torch.get_rng_state(), np.random.get_state(), random.getstate(), gpu


def set_random_states(states: tuple[Any, ...]) -> None:
    torch.set_rng_state(states[0])
    np.random.set_state(states[1])
    random.setstate(states[2])
    if states[3] is not None:
        torch.cuda.set_rng_state(states[3])


def stamp(*tensors: torch.Tensor) -> list[object]:
    """A cheap summary that changes when one of the tensors is written to."""
    sums = (t.detach().sum().nan_to_num().item() for t in tensors if t.layout == torch.strided)
    return [*sums, *(t.shape if t.is_inference() else t._version for t in tensors)]
