"""The weights, settings and costs that a fit inherits from its `start_from` model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from torch import Tensor

from mnobench.identity.digests import plain
from mnobench.registry import Registry
from mnobench.storage.models import decode_model
from mnobench.storage.record_parts import Parent
from mnobench.storage.seen import Seen
from mnobench.suite.models import Entrant, vary
from mnobench.suite.validation import Place

_COSTS = {
    "functions": "functions",
    "steps": "steps",
    "fit_seconds": "seconds",
    "fit_cpu_seconds": "cpu_seconds",
}


@dataclass(frozen=True)
class Inheritance:
    name: str
    weights: bytes
    """The bytes of the parent's model file."""

    @cached_property
    def _decoded(self) -> tuple[dict[str, Any], Any, dict[str, Tensor]]:
        return decode_model(self.weights)

    @property
    def state(self) -> dict[str, Tensor]:
        return self._decoded[2]

    @property
    def seen(self) -> Seen:
        return self._decoded[0]["seen"]

    def settle(self, entrant: Entrant) -> Entrant:
        """The entrant with the parent's value for each setting that the suite leaves unset."""
        theirs = {k: v for k, v in self._decoded[0]["settings"].items() if k not in entrant.chosen}
        candidates = []
        for candidate in entrant.candidates:
            own = plain(candidate.architecture)
            changes = {key: value for key, value in theirs.items() if own.get(key) != value}
            if changes:
                candidate = vary(Registry.installed(), candidate, changes, Place(self.name))
            candidates.append(candidate)
        return replace(entrant, candidates=tuple(candidates))

    def summary(self) -> Parent:
        fit = self._decoded[0].get("fit", {})
        earlier = fit.get("parent") or dict.fromkeys(_COSTS, 0)
        pairs: Any = {name: (fit.get(key), earlier.get(name)) for name, key in _COSTS.items()}
        costs = {name: None if None in pair else sum(pair) for name, pair in pairs.items()}
        return Parent(name=self.name, **costs)
