"""What the checks share: configured components, small data sets and briefly fitted models."""

import pickle
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mnobench.api import Architecture
from mnobench.data.dataset import Dataset
from mnobench.errors import InputError, MnobenchError, NotApplicable, describe
from mnobench.execution.worker import Worker
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.trained import Trained
from mnobench.identity.cache import Cache
from mnobench.identity.component import Part
from mnobench.isolation import isolated
from mnobench.registry import Entry, Registry, fold
from mnobench.suite.configure import configure
from mnobench.suite.models import Entrant
from mnobench.suite.pickling import pack
from mnobench.suite.plan import make_plan
from mnobench.suite.validation import Place
from mnobench.testing.pretend import pretending
from mnobench.testing.probes import PROBES, MeshProbe, Opaque, Probe

_SIZES = {"n_alpha": 24, "n_validation": 16, "n_holdout": 144, "n_test": 64}
# Without decay, a parameter that training changed is one that the loss depends on.
_RECIPE = {"steps": 3, "lr": 1e-3, "weight_decay": 0, "checks": 1, "optimizer": "adam"}
DELTA = 1e-3
_MESHES = "a problem where each operator has a mesh of its own"
_EXAMPLES = "a problem with examples in place of alpha"


class ConformanceError(MnobenchError, AssertionError):
    """A component breaks its contract. The message says how, and what to change."""


@dataclass(frozen=True)
class _Memory(Cache):
    """An in-memory cache, which keeps samples between checks and leaves the user's cache alone."""

    contents: dict[str, bytes] = field(default_factory=dict)

    def fetch(self, stage: str, key: str, compute: Callable[[], bytes]) -> bytes:
        if key not in self.contents:
            self.contents[key] = compute()
        return self.contents[key]


class BriefFit(Trained):
    """A model after a few steps of training."""

    def __init__(self, about: str, entrant: Entrant, dataset: Dataset) -> None:
        candidate, self.about = entrant.candidates[0], about
        model, _ = fit_candidate(candidate, dataset.problem, dataset.train, dataset.validation)
        super().__init__(lambda: model, entrant, candidate, dataset)


class Bench:
    def __init__(
        self,
        registry: Registry,
        *,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        dataset: Any = None,
        operators: int = 32,
        files: Sequence[Path] = (),
    ) -> None:
        self.registry, self.operators, self.files = registry, operators, files
        self.instances: dict[tuple[str, str], Any] = {}
        self._settings = {fold(name): keys for name, keys in (settings or {}).items()}
        self._cache = _Memory(Path())
        self._fits: dict[tuple[Entry, str], BriefFit | NotApplicable] = {}
        self.datasets: dict[str, dict[str, Any]] = {
            about: {"family": Probe(shape=shape), "n_u": 3, **_SIZES}
            | ({"points": "iid", "n_x": 12} if shape == "scattered" else {})
            for shape, about in PROBES.items()
        }
        self._tasks: dict[str, dict[str, Any]] = {
            _MESHES: {"family": MeshProbe(), "n_u": 3, **_SIZES},
            _EXAMPLES: {"family": Probe(), "n_u": 3, "context": 2, **_SIZES},
        }
        if dataset is not None:
            named = isinstance(dataset, str)
            about = f'the data set "{dataset}"' if named else "the given data set"
            self.datasets = {about: self._small({"name": dataset} if named else dict(dataset))}
            self._tasks = {}

    def _small(self, card: dict[str, Any]) -> dict[str, Any]:
        """The card with small sizes. `n_alpha` is left alone if its file has too few operators."""
        with suppress(InputError):  # any other error is raised again by the next plan
            self.plan(_SIZES | card, Opaque())
            return _SIZES | card
        return {key: size for key, size in _SIZES.items() if key != "n_alpha"} | card

    def problems_for(self, architecture: Architecture) -> list[str]:
        """The usual test problems, plus meshes or examples if the architecture reads those."""
        wanted = {
            _MESHES: architecture.own_sensors,
            _EXAMPLES: architecture.operator_from == "examples",
        }
        return [*self.datasets, *(about for about in self._tasks if wanted[about])]

    def configure(self, entry: Entry) -> Part[Any]:
        """A component with the caller's settings. Raises `NotApplicable` if one is missing."""
        given = self._settings.get(fold(entry.name), {})
        chosen = self.instances.get((entry.kind, entry.name))
        cls = entry.load()
        if chosen is None and not given and isinstance(cls, type) and is_dataclass(cls):
            for setting in fields(cls):
                required = setting.default is setting.default_factory is MISSING
                if setting.init and (required or setting.metadata.get("usually_required")):
                    raise NotApplicable(
                        f"needs a setting: pass --set {entry.name}.{setting.name}=..., or "
                        f'settings={{"{entry.name}": {{"{setting.name}": ...}}}} from Python'
                    )
        if chosen is None:
            chosen = cls if entry.package == "local" else entry.name
        return configure(self.registry, entry.kind, chosen, given, Place(""))

    def plan(
        self, card: Mapping[str, Any], architecture: Architecture, **recipe: Any
    ) -> tuple[Entrant, Dataset]:
        """The model and the data of a cell, exactly as a run would have them."""
        model = {"architecture": architecture, "training": recipe}
        suite = {"datasets": [card], "models": [model], "bounds": []}
        cell = make_plan(suite, self.registry).cells[0]
        return cell.model, Dataset(cell.dataset, cell.seed, self._cache)

    def on_device(self, check: Callable[..., object], *values: Any) -> None:
        """Call `check` on the `values`, in the process that has the pretend GPU."""
        try:
            packed = pack((check, values))
        except InputError as error:
            raise NotApplicable(str(error)) from None
        if fault := self._pretender.call(_fault_on_device, packed):
            raise ConformanceError(fault)

    @cached_property
    def _pretender(self) -> Worker:
        worker = Worker()
        weakref.finalize(self, worker.close)
        return worker

    def fit(self, architecture: Architecture, about: str, **recipe: Any) -> BriefFit:
        card = (self.datasets | self._tasks)[about]
        return BriefFit(about, *self.plan(card, architecture, **_RECIPE, **recipe))

    def fitted(self, entry: Entry, about: str, **recipe: Any) -> BriefFit:
        """A brief fit that all checks share. Raises `NotApplicable` if the model declines."""
        if (entry, about) not in self._fits:
            try:
                architecture = self.configure(entry).component
                self._fits[entry, about] = self.fit(architecture, about, **recipe)
            except NotApplicable as reason:
                self._fits[entry, about] = reason
        if isinstance(found := self._fits[entry, about], NotApplicable):
            raise found
        return found


def _fault_on_device(packed: bytes) -> str | None:
    check, values = pickle.loads(packed)
    with pretending(), isolated():
        try:
            check(*values)
        except NotApplicable:
            raise
        except Exception as error:
            return describe(error)
    return None


@contextmanager
def context(where: str) -> Iterator[None]:
    """Add the note `where` to any error that the block raises."""
    try:
        yield
    except Exception as error:
        if where not in getattr(error, "__notes__", ()):
            error.add_note(where)
        raise
