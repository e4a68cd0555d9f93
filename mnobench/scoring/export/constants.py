"""Lets a trace pass the branches of a model that depend on its weights and nodes alone.

A trace has no values, so it stops at any `if` on a tensor. A real call first notes the answer to
each such question whose tensors owe nothing to the inputs, and the trace is then given those.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

_METHODS = ("__bool__", "__int__", "__float__", "__index__", "item", "tolist", "equal", "allclose")
_QUESTIONS = {torch.equal, torch.allclose, *(getattr(Tensor, name) for name in _METHODS)}

Answers = dict[tuple[Any, ...], deque[Any]]
"""By the line that asked, in order. None stands for a question about the inputs."""


def _asker(question: Any) -> tuple[Any, ...]:
    frame: Any = sys._getframe(2)
    while frame.f_globals.get("__name__", "").partition(".")[0] == "torch":
        frame = frame.f_back
    return question, frame.f_code, frame.f_lineno


def _owner(tensor: Tensor) -> Tensor:
    """The tensor whose memory it is, since writing to a view changes that too."""
    return tensor if tensor._base is None else tensor._base


class Noting(TorchFunctionMode):
    def __init__(self, inputs: Iterable[Tensor]) -> None:
        self.answers: Answers = defaultdict(deque)
        self._varying = WeakIdKeyDictionary(dict.fromkeys(map(_owner, inputs)))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        varies = any(_owner(tensor) in self._varying for tensor in given)
        if func in _QUESTIONS:
            self.answers[_asker(func)].append(None if varies else result)
        elif varies:
            written = args[0] if func is Tensor.__setitem__ else result
            for tensor in (leaf for leaf in tree_leaves(written) if isinstance(leaf, Tensor)):
                self._varying[_owner(tensor)] = None
        return result


class Answering(TorchFunctionMode):
    def __init__(self, answers: Answers) -> None:
        self._answers = {asker: deque(known) for asker, known in answers.items()}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        known = self._answers.get(_asker(func)) if func in _QUESTIONS else None
        answer = known.popleft() if known else None
        return func(*args, **kwargs or {}) if answer is None else answer
