"""Codes a matrix of integers, predicting each one's size from earlier ones in its row and column.

Units and inputs that a network does not use then cost almost nothing.
"""

import math
from collections import defaultdict

from mnobench_bounds.coding.arithmetic import Coder

_TRUST = 24  # the geometric prior counts as this many observed integers
_LEAST = 1e-3  # the least mean size that is predicted
_TAIL = 0.05  # the least probability of one more digit


class IntegerCode:
    """Starts from a geometric law for the sizes, and adapts it across all matrices."""

    def __init__(self, coder: Coder) -> None:
        self._coder = coder
        self._seen: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])

    def matrix(self, rows: list[list[int]]) -> list[list[int]]:
        """Writes or reads a matrix, and returns it. A reader uses only the shape of `rows`."""
        mean = sum(abs(value) for row in rows for value in row) / (len(rows) * len(rows[0]))
        level = round(2 * math.log2(max(mean, 2**-10))) + 20
        mean = 2 ** ((self._coder.number(min(level, 63), 6) - 20) / 2)
        # Each row and column has a scale: the sum of its sizes over the sum that was expected.
        belief = 2 * mean + 0.5
        columns = [[belief, belief] for _ in rows[0]]
        found = []
        for row in rows:
            scales = [mean * sizes / expected for sizes, expected in columns]
            sizes = expected = belief
            values = []
            for value, scale in zip(row, scales, strict=True):
                values.append(value := self._integer(value, scale * sizes / expected))
                sizes, expected = sizes + abs(value), expected + scale
            for column, value in zip(columns, values, strict=True):
                column[0] += abs(value)
                column[1] += mean * sizes / expected
            found.append(values)
        return found

    def _integer(self, value: int, mean: float) -> int:
        """Codes the number of binary digits in unary, then the digits, and then the sign."""
        mean = max(mean, _LEAST)
        ratio, context = mean / (1 + math.hypot(1, mean)), round(2 * math.log2(mean))
        size, digits, chance = abs(value), 0, 2 * ratio / (1 + ratio)
        while self._learned(size >> digits > 0, chance, (context, digits)):
            chance, digits = max(ratio ** (2**digits), _TAIL), digits + 1
        if not digits:
            return 0
        found = 1 << (digits - 1)
        for place in reversed(range(digits - 1)):
            odds = max(ratio ** (2**place), 0.4)
            found |= self._coder.bit(bool(size >> place & 1), odds / (1 + odds)) << place
        return -found if self._coder.bit(value < 0) else found

    def _learned(self, value: bool, chance: float, context: tuple[int, int]) -> bool:
        counts = self._seen[context]
        value = self._coder.bit(value, (counts[1] + _TRUST * chance) / (sum(counts) + _TRUST))
        counts[value] += 1
        return value
