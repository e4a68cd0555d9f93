"""Keeps a plugin's code and the global state of the process from affecting each other."""

import os
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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


def _flag(owner: object, name: str, default: object) -> _Switch:
    return _Switch(partial(getattr, owner, name), partial(setattr, owner, name), default)


def _precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # it was lowered for a single backend
        return "high"


def _convolves_in_tf32() -> bool:
    try:
        return torch.backends.cudnn.allow_tf32
    except RuntimeError:  # it was set for a single kind of layer
        return True


def _set_device(device: str) -> None:
    torch.set_default_device(None if device == "cpu" else device)


_DTYPE = _Switch(torch.get_default_dtype, torch.set_default_dtype, torch.float32)
# TF32 keeps 10 bits of mantissa, and cuDNN uses it by default. torch has an older and a newer way
# to turn it off, and refuses to read the older unless both agree.
_NO_TF32 = (
    _Switch(_precision, torch.set_float32_matmul_precision, "highest"),
    _Switch(_convolves_in_tf32, partial(setattr, torch.backends.cudnn, "allow_tf32"), False),
    *(_flag(getattr(torch.backends.cudnn, op), "fp32_precision", "ieee") for op in ("conv", "rnn")),
)
_SWITCHES = (
    _DTYPE,
    *_NO_TF32,
    _Switch(lambda: str(torch.get_default_device()), _set_device, "cpu"),
    _Switch(torch.is_grad_enabled, torch.set_grad_enabled, True),
    _Switch(torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
    _Switch(torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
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
def _switched(switches: Sequence[_Switch]) -> Iterator[None]:
    before = [switch.read() for switch in switches]
    try:
        for switch in switches:
            if switch.default not in (None, switch.read()):
                switch.write(switch.default)
        yield
    finally:
        for switch, value in zip(switches, before, strict=True):
            if switch.read() != value:
                switch.write(value)


def full_precision(dtype: torch.dtype) -> AbstractContextManager[None]:
    """Run a block with `dtype` as torch's default, and without TF32."""
    return _switched([_DTYPE._replace(default=dtype), *_NO_TF32])


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """Run a block with torch's and NumPy's default settings, and seeded global generators.

    TF32 is off. The caller's settings, generators and working folder are restored afterwards.
    """
    generators = random_states()
    try:
        with _switched(_SWITCHES):
            # `torch.manual_seed` takes a millisecond, even in a build that has no device to seed.
            seeded = torch if torch.accelerator.current_accelerator() else torch.default_generator
            seeded.manual_seed(seed)
            np.random.seed(divmod(seed, 2**32))
            random.seed(seed)
            yield
    finally:
        set_random_states(generators)


def random_states() -> tuple[Any, ...]:
    """The states of all global random generators. This does not initialise an unused GPU."""
    gpu = torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None
    numpy: Any = np.random.get_state(legacy=False)
    # As lists, since a checkpoint holds no NumPy arrays.
    numpy["state"] = {name: np.asarray(part).tolist() for name, part in numpy["state"].items()}
    return torch.get_rng_state(), numpy, random.getstate(), gpu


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
