"""A model that mnobench fitted itself, so that its training data are known."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch

from mnobench.api import Model, Samples
from mnobench.api.data import copied
from mnobench.api.structures.quantised import Quantised, find_grid
from mnobench.data.dataset import Dataset
from mnobench.errors import NotApplicable
from mnobench.fitting.adapter import Adapter
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_in_budget
from mnobench.fitting.gridding import Gridded
from mnobench.fitting.saved import restore
from mnobench.identity.component import Part
from mnobench.isolation import isolated
from mnobench.scoring.consistency import depends_on_batch
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.trial import scales_are_independent
from mnobench.storage.seen import Seen
from mnobench.suite.models import Candidate, Entrant
from mnobench.transfer.inheritance import Inheritance


class Trained(Fitted):
    knows_training = True

    def __init__(
        self,
        restored: Callable[[], Model],
        entrant: Entrant,
        candidate: Candidate,
        dataset: Dataset,
        parent: Inheritance | None = None,
    ) -> None:
        """`restored` loads a fresh copy of the model, and `candidate` is the chosen candidate."""
        super().__init__(restored(), dataset.problem)
        self._restore, self._entrant, self._parent = restored, entrant, parent
        self.candidate, self.dataset = candidate, dataset
        self.earlier = parent.seen if parent else Seen()
        self.search_cost = math.log(len(entrant.candidates))
        self.iid_training = dataset.problem.iid_training
        self.interpolates = isinstance(self.model, Gridded) and self.model.interpolates

    @property
    def beyond_training(self) -> str | None:
        if self._parent is None:
            return next(filter(None, (task.beyond_training for task in self.tasks)), None)
        return (
            "needs a model that knows only its training samples, and this one starts from "
            f"{self._parent.name}. `holdout` applies"
        )

    @cached_property
    def batch_dependent(self) -> bool:
        return self._entrant.part.foreign and depends_on_batch(self.model, self.dataset.validation)

    @property
    def head_start(self) -> str | None:
        if self._parent:
            held_out = f"the held-out {self.dataset.problem.unit}s"
            return f"{self._parent.name} was made and chosen without {held_out}"
        if any(map(self._may_load, self._parts)):
            return "what the model loads was made without the held-out samples"
        return None

    @property
    def _parts(self) -> list[Part[Any]]:
        """The components whose code took part in the fit, and could have brought other data."""
        parts = (self._entrant.part, *self._entrant.members)
        return [part for part in parts if hasattr(part.component, "from_scratch")]

    def _may_load(self, part: Part[Any]) -> bool:
        """Whether a component says that it uses other data or, if it is silent, reads a file."""
        if part.from_scratch is not None:
            return not part.from_scratch
        return bool(self.dataset.watch.needs.usage(part).named or self.dataset.watch.unnamed(part))

    def _require_from_scratch(self) -> None:
        for part in (part for part in self._parts if not part.from_scratch):
            reason = (
                "does not declare that. If it uses no pretrained weights and no data of its own, "
                f"write `from_scratch = True` in the class {type(part.component).__name__}"
                if part.from_scratch is None
                else "declares that it does not"
            )
            raise NotApplicable(
                f'needs a model that starts from scratch, but the {part.kind} "{part.name}" '
                + reason
            )

    def warnings(self) -> list[str]:
        adapters = [module for module in self.model.modules() if isinstance(module, Adapter)]
        notes = [note for adapter in adapters for note in adapter.notes()]
        generated = self.dataset.spec.generated
        if (
            generated
            and self.earlier.has("samples", self.dataset.train.ids.flatten().numpy()).any()
        ):
            notes.append(
                "its parent was trained on the same random numbers, so the two training sets are "
                "not independent. Give one of the two cards another `seed`"
            )
        return notes

    def for_bound(self, *, own: bool) -> Fitted:
        if own or self.dataset.device != "cpu":
            return Trained(self._restore, self._entrant, self.candidate, self.dataset, self._parent)
        return self

    def refit(self, samples: Samples) -> Model:
        dataset = self.dataset
        if self.search_cost:
            raise NotApplicable("the settings were chosen with all the training data (trials > 1)")
        left_out = dataset.train.ids[~torch.isin(dataset.train.ids, samples.ids)]
        if torch.isin(dataset.validation.ids, left_out).any():
            unit = dataset.problem.unit
            raise NotApplicable(f"needs validation {unit}s apart from the training ones")
        self._require_from_scratch()
        model, _ = fit_in_budget(
            self.candidate,
            dataset.problem,
            lambda: (copied(samples), copied(dataset.validation)),
            seed=dataset.seed,
            device=dataset.device,
            family=dataset.spec.family.component,
        )
        return model.cpu()

    def quantised(self) -> Quantised:
        dataset, architecture = self.dataset, self.candidate.architecture
        if not self.candidate.recipe.quantise:
            raise NotApplicable("needs weights on a grid: set `training: {quantise: true}`")
        self._require_from_scratch()
        free = scales_are_independent(dataset.problem, dataset.train, dataset.validation)
        with isolated(dataset.seed):
            model = Assembly(architecture, dataset.problem).build(
                dataset.validation if free else None
            )
        blank, state = model.state_dict(), self.model.state_dict()
        for name in sorted({*blank, *state}):
            forms = {(s[name].shape, s[name].dtype) if name in s else None for s in (blank, state)}
            if len(forms) > 1:
                raise NotApplicable(
                    f"needs tensors of fixed shapes, but the shape of {name} depends on the data"
                )
        changed = {
            name: t.cpu() for name, t in state.items() if not torch.equal(t.cpu(), blank[name])
        }
        grids = {name: grid for name, t in changed.items() if (grid := find_grid(t))}
        return Quantised(
            blank=blank,
            levels={name: level for name, (level, _) in grids.items()},
            integers={name: integers for name, (_, integers) in grids.items()},
            exact={name: t for name, t in changed.items() if name not in grids},
            restore=partial(restore, architecture, dataset.problem),
        )
