"""What a family or card declares: the moves of the domain under which its problem is the same."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from mnobench.api.settings import Settings

SCALAR, PSEUDOSCALAR = "scalar", "pseudoscalar"
_Few = Field(max_length=16)


def _one_pair(turns: Any) -> Any:
    """`turns: [x, y]` is a single turn."""
    names = isinstance(turns, list | tuple) and turns and all(isinstance(n, str) for n in turns)
    return [turns] if names else turns


_Kinds = Annotated[
    tuple[str, ...], BeforeValidator(lambda kinds: [kinds] if isinstance(kinds, str) else kinds)
]


@dataclass(frozen=True, kw_only=True)
class Symmetries(Settings):
    """Moves that turn each sample into another that is just as likely, and just as exact.

    A move acts on alpha, u and the targets together. Axes are given by name.
    """

    flips: Annotated[tuple[str, ...], _Few] = ()
    """Axes that may be mirrored about their middle."""
    turns: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_one_pair), _Few] = ()
    """Pairs of axes whose plane may be turned by a right angle about its middle."""
    shifts: Annotated[tuple[str | Mapping[str, int], ...], _Few] = ()
    """Periodic axes along which everything may move, or directions such as `{x: 1, y: -1}`."""
    channels: Mapping[Literal["alpha", "u", "y"], _Kinds] = field(default_factory=dict)
    """What each channel is: a `scalar`, a vector's component by the name of its axis, or a
    `pseudoscalar` such as vorticity, which a flip negates. The n-th component along each axis
    belongs to the n-th vector. Flips and turns need this for every field with several channels."""

    @property
    def directions(self) -> list[Mapping[str, int]]:
        """The shifts, each as the steps along its axes."""
        return [{shift: 1} if isinstance(shift, str) else shift for shift in self.shifts]

    def kinds(self, name: Literal["alpha", "u", "y"], count: int) -> tuple[str, ...]:
        """What each of the `count` channels of a space is. By default they are scalars."""
        return tuple(self.channels.get(name, (SCALAR,) * count))

    def with_u(self, kinds: tuple[str, ...]) -> Self:
        """The same moves for a problem whose u has other channels."""
        return replace(self, channels={**self.channels, "u": kinds})
