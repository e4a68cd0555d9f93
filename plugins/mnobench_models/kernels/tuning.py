"""Hyperparameter search over lists that are fixed in advance, so that bounds can account for it."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Knob:
    """The values that one setting may take, and where the search starts."""

    values: Sequence[Any]
    start: int = 0
    scan: int = 0
    """If positive, first try every `scan`-th value. Use it for unordered values or flat errors."""
    ordered: bool = True
    gain: float = 0.005
    """The relative fall in the error that a move must achieve to be accepted."""


class Search:
    """Coordinate descent over some knobs. A failed fit counts as an infinite error."""

    def __init__(
        self, knobs: Mapping[Hashable, Knob], error: Callable[[dict[Hashable, Any]], float]
    ) -> None:
        self._knobs, self._error = knobs, error
        self._at = {key: knob.start for key, knob in knobs.items()}
        self._seen: dict[tuple[int, ...], float] = {}

    @classmethod
    def along(cls, knob: Knob, error: Callable[[Any], float]) -> Any:
        """The best value of a single knob."""
        return cls({0: knob}, lambda choice: error(choice[0])).run(1)[0]

    @property
    def cost(self) -> float:
        """ln of the number of all combinations, since the data also decide which ones are tried."""
        return sum(math.log(len(knob.values)) for knob in self._knobs.values())

    def _choice(self, at: Mapping[Hashable, int]) -> dict[Hashable, Any]:
        return {key: self._knobs[key].values[index] for key, index in at.items()}

    def _measure(self, at: Mapping[Hashable, int]) -> float:
        key = tuple(at.values())
        if key not in self._seen:
            error = self._error(self._choice(at))
            self._seen[key] = error if math.isfinite(error) else math.inf
        return self._seen[key]

    def _move(self, key: Hashable, index: int) -> bool:
        """Go to that value of a knob, if it is better."""
        if not 0 <= index < len(self._knobs[key].values):
            return False
        here, there = self._measure(self._at), self._at | {key: index}
        if moved := self._measure(there) < (1 - self._knobs[key].gain) * here:
            self._at = there
        return moved

    def run(self, rounds: int = 2) -> dict[Hashable, Any]:
        for turn in range(rounds):
            for key, knob in self._knobs.items():
                if len(knob.values) == 1:
                    continue
                if knob.scan and (turn == 0 or not knob.ordered):
                    for index in range(0, len(knob.values), knob.scan):
                        self._move(key, index)
                for step in (1, -1) if knob.ordered else ():
                    while self._move(key, self._at[key] + step):
                        pass
        return self._choice(self._at)
