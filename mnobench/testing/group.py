"""How checks are written, run and reported."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_origin, get_type_hints
from unittest import SkipTest

from torch import Tensor

from mnobench.api import Named, Settings
from mnobench.errors import NotApplicable, describe
from mnobench.identity.component import BASES, Part
from mnobench.isolation import isolated
from mnobench.registry import Entry
from mnobench.testing.bench import Bench, ConformanceError

T = TypeVar("T", bound=Settings)


@dataclass(frozen=True)
class Verdict:
    status: Literal["ok", "skipped", "failed"]
    reason: str = ""
    remedy: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.reason.rstrip('.')}.", self.remedy)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    """One property of one component. Calling it passes, fails or skips as a test does."""

    kind: str
    component: str
    name: str
    verdict: Callable[[], Verdict]

    def __str__(self) -> str:
        return f"{self.kind} {self.component}: {self.name}"

    def __call__(self) -> None:
        verdict = self.verdict()
        if verdict.status == "failed":
            raise ConformanceError(f"{self}: {verdict}")
        if verdict.status == "skipped":
            raise SkipTest(str(verdict))  # pytest honours it too


class Group:
    """The checks of one entry: a subclass's public methods. A failure prints its docstring."""

    foundations: ClassVar[tuple[str, ...]] = ("declaration", "shapes", "finite", "descent")
    """If one of these checks does not pass, later ones are skipped, since they would fail too."""

    def __init__(self, entry: Entry, bench: Bench) -> None:
        self.entry, self.bench = entry, bench
        self._verdicts: dict[str, Verdict] = {}
        members = (item for cls in type(self).__mro__[::-1] for item in vars(cls).items())
        methods = (name for name, member in members if inspect.isfunction(member))
        self.names = [name for name in methods if name[0] != "_" and name != "checks"]

    def checks(self) -> list[Check]:
        about = {"kind": self.entry.kind, "component": self.entry.name}
        return [Check(**about, name=name, verdict=partial(self._get, name)) for name in self.names]

    def _get(self, name: str) -> Verdict:
        for earlier in self.names[: self.names.index(name)]:
            if earlier in self.foundations and self._get(earlier).status != "ok":
                return Verdict("skipped", f"`{earlier}` must pass first")
        if name not in self._verdicts:
            self._verdicts[name] = self._run(getattr(self, name))
        return self._verdicts[name]

    def _run(self, method: Callable[[], None]) -> Verdict:
        try:
            with isolated():
                method()
        except NotApplicable as skip:
            return Verdict("skipped", str(skip))
        except (Exception, SystemExit) as error:
            reason = ": ".join([*getattr(error, "__notes__", ()), describe(error)])
            return Verdict("failed", reason, " ".join((inspect.getdoc(method) or "").split()))
        return Verdict("ok")


class ComponentGroup(Group, Generic[T]):
    @cached_property
    def part(self) -> Part[T]:
        return self.bench.configure(self.entry)

    @cached_property
    def named(self) -> Named[T]:
        """The component as another's setting holds it."""
        named: Named[T] = Named(BASES[self.entry.kind], self.entry.name)
        named.part = self.part
        return named

    def declaration(self) -> None:
        """Make it a `@dataclass(frozen=True, kw_only=True)` with a name of its own, whose fields
        are its settings."""
        component: Any = self.part.component
        cls = type(component)
        require(component.__dataclass_params__.frozen, f"{cls.__name__} is not frozen")
        for name, hint in get_type_hints(cls).items():
            is_constant = ClassVar in (hint, get_origin(hint)) or any(
                name in vars(base) and base.__module__.startswith("mnobench.api")
                for base in cls.__mro__
            )
            is_state = not hasattr(cls, name) and name not in inspect.get_annotations(cls)
            require(
                is_constant or is_state or name in cls.__dataclass_fields__,
                f'"{name}" is annotated but no suite can set it: its class lacks the decorator',
            )


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ConformanceError(fault)


def require_close(got: Tensor, expected: Tensor, what: str, tolerance: float = 0.0) -> None:
    """Require equality within `tolerance` times the largest value. `what` starts the error."""
    before, after = list(expected.shape), list(got.shape)
    require(after == before, f"{what}: shape {before} became {after}")
    if got.numel():
        gap, size = (got.double() - expected.double()).abs().max(), expected.abs().max().item()
        share = gap.item() / size if size else math.inf
        require(gap <= tolerance * size, f"{what}, by {share:.2g} of the largest value")
