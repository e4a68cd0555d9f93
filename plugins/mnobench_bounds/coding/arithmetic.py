"""A binary arithmetic coder. No message that it writes is the beginning of another.

Writer and reader have one method, so that a single function can describe a format to both: the
writer codes the bit that it is given, and the reader ignores that and returns the one it finds.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

_BITS = 48
_HALF, _QUARTER = 1 << (_BITS - 1), 1 << (_BITS - 2)


class Coder(ABC):
    """The messages that are still possible lie in [low, high)."""

    def __init__(self) -> None:
        self._low, self._high = 0, 1 << _BITS

    def bit(self, value: bool, chance: float = 0.5) -> bool:
        """`chance` is that of a 1."""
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
        """One of 2^bits that are equally likely."""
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
        """One byte for each bit. The last two name a quarter that lies wholly in the interval."""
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
