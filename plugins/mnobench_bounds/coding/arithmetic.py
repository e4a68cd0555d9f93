"""A binary arithmetic coder with the prefix property: no message is the start of another.

`Writer` and `Reader` share the method `bit`, so that one function can define a format for both. The
writer encodes the bit that it is given. The reader ignores that argument, and returns the bit that
it decodes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

_BITS = 48
_HALF, _QUARTER = 1 << (_BITS - 1), 1 << (_BITS - 2)


class Coder(ABC):
    """Narrows an interval [low, high) that contains the messages that are still possible."""

    def __init__(self) -> None:
        self._low, self._high = 0, 1 << _BITS

    def bit(self, value: bool, chance: float = 0.5) -> bool:
        """Writes or reads one bit. `chance` is the probability of a 1."""
        width = self._high - self._low
        middle = self._high - min(max(int(width * chance), 1), width - 1)
        if value := self._choose(value, middle):
            self._low = middle
        else:
            self._high = middle
        while True:
            if self._high <= _HALF:
                offset = 0
            elif self._low >= _HALF:
                offset = _HALF
            elif self._low >= _QUARTER and self._high <= _HALF + _QUARTER:
                offset = _QUARTER
            else:
                return value
            self._low, self._high = 2 * (self._low - offset), 2 * (self._high - offset)
            self._shift(offset)

    def number(self, value: int, bits: int) -> int:
        """Writes or reads an integer below 2^bits, with all values equally likely."""
        return sum(self.bit(bool(value >> place & 1)) << place for place in range(bits))

    @abstractmethod
    def _choose(self, value: bool, middle: int) -> bool: ...

    @abstractmethod
    def _shift(self, offset: int) -> None: ...


class Writer(Coder):
    def __init__(self) -> None:
        super().__init__()
        self._written, self._undecided = bytearray(), 0

    def _choose(self, value: bool, middle: int) -> bool:
        return value

    def _shift(self, offset: int) -> None:
        if offset == _QUARTER:
            self._undecided += 1
        else:
            self._written += bytes([offset > 0, *[offset == 0] * self._undecided])
            self._undecided = 0

    def finish(self) -> bytes:
        """The message, with one byte for each bit.

        Its last two bits select a quarter that lies wholly inside the interval.
        """
        self._undecided += 1
        self._shift(0 if self._low < _QUARTER else _HALF)
        return bytes(self._written)


class Reader(Coder):
    def __init__(self, bits: Iterable[int]) -> None:
        super().__init__()
        self._bits, self._value = iter(bits), 0
        for _ in range(_BITS):
            self._shift(0)

    def _choose(self, value: bool, middle: int) -> bool:
        return self._value >= middle

    def _shift(self, offset: int) -> None:
        self._value = 2 * (self._value - offset) + next(self._bits, 0)
