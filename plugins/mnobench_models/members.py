"""The base class of architectures that are built around another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from mnobench.api import Architecture, Count, Named, Problem


class MembersOwn:
    """A declaration that an architecture takes over from its member."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, outer: Any, owner: type) -> Any:
        return getattr(Architecture if outer is None else outer.member.component, self._name)


@dataclass(frozen=True, kw_only=True)
class AroundMember(Architecture):
    revision: ClassVar[Any] = MembersOwn()
    operator_from: ClassVar[Any] = MembersOwn()
    batch_sensors: ClassVar[Any] = MembersOwn()

    member: Named[Architecture] = Named(Architecture, "mno")
    """A name, or `{name: ..., settings: {...}}`."""
    width: Count | None = None
    """Resizes the member, as a budget of `parameters` does."""

    @cached_property
    def _member(self) -> Architecture:
        given = self.member.component
        return (self.width and given.resized(self.width)) or given

    def valid_sizes(self) -> Sequence[int]:
        return self.member.component.valid_sizes()

    def working_bytes(self, problem: Problem, functions: int) -> int:
        return self._member.working_bytes(problem, functions)

    def activation_bytes(self, problem: Problem) -> int:
        return self._member.activation_bytes(problem)
