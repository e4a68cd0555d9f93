"""Codes a whole model by how each tensor of its `state_dict` differs from the untrained one."""

from collections.abc import Iterable
from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api.structures.quantised import Quantised
from mnobench_bounds.coding.arithmetic import Coder, Reader, Writer
from mnobench_bounds.coding.integers import IntegerCode


def encode(model: Quantised) -> bytes:
    """The code of a model, with one byte for each bit."""
    writer = Writer()
    _code(writer, model)
    return writer.finish()


def decode(bits: Iterable[int], like: Quantised) -> Quantised:
    """Reads a model back, ignoring any bits after the message.

    From `like` it takes only the parts that do not depend on the training data.
    """
    return _code(Reader(bits), replace(like, integers={}, levels={}, exact={}))


def _code(coder: Coder, model: Quantised) -> Quantised:
    code = IntegerCode(coder)
    integers, levels, exact = {}, {}, {}
    for name, blank in model.blank.items():
        if not blank.numel():
            continue
        if coder.bit(name in model.integers):
            levels[name] = coder.number(model.levels.get(name, 0) + 512, 10) - 512
            shape = (*blank.shape, 2) if blank.is_complex() else blank.shape
            given = model.integers.get(name, torch.zeros(shape, dtype=torch.int64))
            rows = given.reshape(len(blank) if blank.ndim > 1 else 1, -1).tolist()
            integers[name] = torch.tensor(code.matrix(rows)).view(shape)
        elif coder.bit(name in model.exact):
            exact[name] = _bytes(coder, model.exact.get(name, blank))
    return replace(model, integers=integers, levels=levels, exact=exact)


def _bytes(coder: Coder, values: Tensor) -> Tensor:
    content = values.reshape(-1).clone().view(torch.uint8).tolist()
    found = torch.tensor([coder.number(byte, 8) for byte in content], dtype=torch.uint8)
    return found.view(values.dtype).view(values.shape)
