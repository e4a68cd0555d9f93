"""What one query of a model costs when it is asked alone: its arithmetic, and its latency."""

import math
import time
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from mnobench.api import Samples
from mnobench.api.data import select
from mnobench.scoring.fitted import Fitted, unpadded

_aten = torch.ops.aten
_TRANSFORMS = {_aten._fft_r2c: 2.5, _aten._fft_c2r: 2.5, _aten._fft_c2c: 5}
_ATTENTION = flop_registry[_aten._scaled_dot_product_flash_attention]
_FORMULAS = flop_registry | {_aten._scaled_dot_product_flash_attention_for_cpu: _ATTENTION}
_REPEATS, _SECONDS = 20, 0.05  # the most calls, and about the most time, to measure a latency


class FlopCounter(TorchDispatchMode):
    """Counts products, convolutions and attention by torch's formulas, and adds what they miss.

    A complex product counts as four real ones. A Fourier transform of N points counts 5 N log2 N,
    or half of that if one side is real. torch's `FlopCounterMode` would also import its compiler,
    which takes longer than a small run.
    """

    flops = 0.0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, operation = func(*args, **(kwargs := kwargs or {})), func.overloadpacket
        if operation in _TRANSFORMS:
            whole = result if operation is _aten._fft_c2r else args[0]
            points = math.prod(whole.shape[dim] for dim in args[1])
            self.flops += _TRANSFORMS[operation] * whole.numel() * math.log2(points)
        elif operation in _FORMULAS:
            real = _FORMULAS[operation](*args, **kwargs, out_val=result)
            self.flops += real * (4 if args[0].is_complex() else 1)
        return result


def query_costs(fitted: Fitted, test: Samples) -> dict[str, float | None]:
    """The record's `flops` and `latency`, for the first function of the test."""
    if not fitted.answers_anything:
        return {}
    first = select(test, slice(1), slice(1))
    _, one = next(unpadded(first.y, first))
    times = list[float]()
    while len(times) < 2 or (len(times) < _REPEATS and sum(times) < _SECONDS):
        start = time.perf_counter()
        fitted.predict(one)  # the result is on the CPU, so a GPU has finished
        times.append(time.perf_counter() - start)
    with FlopCounter() as counter:  # not on the first call, which may check or prepare things
        fitted.predict(one)
    flops = round(counter.flops) if fitted.model.only_torch else 0
    return {"flops": flops or None, "latency": min(times)}
