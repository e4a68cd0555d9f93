"""The fit stage: fits or loads each candidate, and keeps the best on validation data."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from mnobench.api import Model, Recipe, Samples
from mnobench.api.memory import OVERESTIMATE, available_memory
from mnobench.data.dataset import Dataset
from mnobench.errors import NotApplicable, NumericalError
from mnobench.fitting.assembly import Assembly
from mnobench.fitting.candidates import fit_in_budget
from mnobench.fitting.checkpoints import Checkpoints
from mnobench.fitting.peak import peak_memory
from mnobench.fitting.saved import restore_weights
from mnobench.fitting.session import Session
from mnobench.fitting.sizing import sized
from mnobench.fitting.trainer import Trainer
from mnobench.identity.cache import Cache
from mnobench.identity.digests import digest, plain
from mnobench.isolation import isolated
from mnobench.results.text import byte_size
from mnobench.scoring.consistency import check_restored, sample_predictions
from mnobench.scoring.familiarity import Familiarity
from mnobench.storage.models import encode_model, read_header
from mnobench.storage.record_parts import Tried
from mnobench.suite.models import Candidate, Entrant
from mnobench.transfer.inheritance import Inheritance


@dataclass(frozen=True, kw_only=True)
class Search:
    entrant: Entrant
    dataset: Dataset
    cache: Cache
    key: Callable[[Entrant], str]
    """The cache key of a fit on this data set."""
    label: str
    tell: Callable[..., None]
    """Reports progress. Its keywords are `trial` and the numeric fields of a `Progress`."""
    note: Callable[[str], None]
    parent: Inheritance | None = None

    def weights(self) -> bytes:
        """The file of the best model. The time recorded in it is that of the whole search."""
        if len(self.entrant.candidates) == 1:
            return self._fetch(0)
        if (weights := self.cache.get("fits", self.key(self.entrant))) is None:
            self.cache.put("fits", self.key(self.entrant), weights := self._best())
        return weights

    def of_fold(self, fold: int) -> "Search":
        """The whole search again, without the samples of one fold."""
        return replace(
            self,
            dataset=self.dataset.learning(fold, validates=self.entrant.validates),
            key=lambda entrant: digest(self.key(entrant), "fold", fold),
            label=f"{self.label} / fold {fold + 1}",
            tell=lambda **_: None,
        )

    def _own_key(self, index: int) -> str:
        """The cache key of one candidate on its own, so that searches of any size share its fit."""
        return self.key(replace(self.entrant, candidates=(self.entrant.candidates[index],)))

    def _fetch(self, index: int) -> bytes:
        checkpoints = Checkpoints(self.cache, key := self._own_key(index), self.label)
        try:
            weights = self.cache.fetch("fits", key, partial(self._fit, index, checkpoints))
        except Exception:  # a failed fit is not resumed, unlike an interrupted one
            checkpoints.clear()
            raise
        checkpoints.clear()
        return weights

    def _data(self) -> tuple[Samples, Samples]:
        self.dataset.drop_altered()
        return self.dataset.train, self.dataset.validation

    def _fit(self, index: int, checkpoints: Checkpoints) -> bytes:
        dataset = self.dataset
        candidate = sized(self.entrant, index, dataset.problem)
        _require_memory(candidate, dataset, foreign=self.entrant.part.foreign)
        self._data()
        with peak_memory(dataset.device) as peak:
            model, trainer = fit_in_budget(
                candidate,
                dataset.problem,
                self._data,
                seed=dataset.seed,
                device=dataset.device,
                start=self.parent.state if self.parent else None,
                family=dataset.spec.family.component,
                checkpoints=checkpoints,
                tell=partial(self.tell, trial=index),
                note=self.note,
            )
            peak_bytes = peak()
        session = trainer.session
        info: dict[str, Any] = {
            "candidate": 0,
            "seconds": session.seconds,
            "cpu_seconds": session.cpu_seconds,
            "peak_bytes": peak_bytes,
            "steps": session.steps,
            "history": session.history,
            "predictions": sample_predictions(model, self._data()[1]),
            "functions": dataset.train.ids.numel(),
            "parent": self.parent and self.parent.summary().model_dump(),
            "notes": session.notes,
        }
        with isolated(), suppress(NotApplicable):
            error = self._judge(candidate.recipe.loss).error(model)
            info["validation"] = error if math.isfinite(error) else None
        return self._encoded(model, index, info)

    def _encoded(self, model: Model, index: int, info: dict[str, Any]) -> bytes:
        part, problem = self.entrant.part, self.dataset.problem
        architecture = sized(self.entrant, index, problem).architecture
        if problem.alpha.channels and not problem.alpha.ranges:
            alpha = self.dataset.train.inputs.alpha.flatten(0, 1)
            info = info | {"alpha_seen": torch.stack(alpha.aminmax(dim=0), 1).tolist()}
        seen = self.dataset.seen | self.parent.seen if self.parent else self.dataset.seen
        familiar = Familiarity.of(self.dataset.train, problem).tensors
        return encode_model(
            model, part.name, architecture, problem, info, part.code, seen, familiar
        )

    def _best(self) -> bytes:
        best: tuple[float, int, Model, dict[str, Any]] | None = None
        trouble: Exception | None = None
        problem = self.dataset.problem
        spent, peak = {"seconds": 0.0, "cpu_seconds": 0.0}, 0
        losses = {digest(c.recipe.loss): c.recipe.loss for c in self.entrant.candidates}
        # Compare candidates by their training loss if they share one, or else by the default.
        yardstick, trials = losses.popitem()[1] if len(losses) == 1 else Recipe.loss, []
        for index, candidate in enumerate(self.entrant.candidates):
            tried = Tried(settings=plain(candidate.architecture), training=plain(candidate.recipe))
            trials.append(tried)
            try:
                weights, info = self._tried(index)
            except NotApplicable as reason:
                trouble, tried.status, tried.reason = reason, "skipped", str(reason)
                continue
            spent = {name: seconds + info[name] for name, seconds in spent.items()}
            peak = max(peak, info.get("peak_bytes", 0))
            tried.seconds, tried.cpu_seconds = info["seconds"], info["cpu_seconds"]
            if weights is None:
                trouble = NumericalError(info["reason"])
                tried.status, tried.reason = "diverged", info["reason"]
                continue
            architecture = sized(self.entrant, index, problem).architecture
            model = restore_weights(architecture, problem, weights).to(self.dataset.device)
            check_restored(model, self.dataset.validation, info["predictions"])
            error, tried.settings = self._judge(yardstick).error(model), plain(architecture)
            tried.validation, error = (error, error) if math.isfinite(error) else (None, math.inf)
            if best is None or error < best[0]:
                best = (error, index, model, info)
        if best is None:
            raise trouble or AssertionError
        _, index, model, info = best
        trials[index].chosen = True
        found = {"validation": trials[index].validation, "trials": [t.model_dump() for t in trials]}
        info |= spent | found | {"candidate": index, "peak_bytes": peak}
        return self._encoded(model, index, info)

    def _tried(self, index: int) -> tuple[bytes | None, dict[str, Any]]:
        """A candidate's weights, or None if it diverged, and its details. Both cases are cached."""
        self._data()  # draw first, so that a solver's failure is not blamed on the candidate
        key, clock = digest(self._own_key(index), "diverged"), Session()
        if stored := self.cache.get("fits", key):
            return None, json.loads(stored)
        try:
            weights = self._fetch(index)
        except NumericalError as error:
            info = {
                "reason": str(error),
                "seconds": clock.seconds,
                "cpu_seconds": clock.cpu_seconds,
            }
            self.cache.put("fits", key, json.dumps(info).encode())
            return None, info
        return weights, read_header(weights)["fit"]

    def _judge(self, loss: Any) -> Trainer:
        dataset = self.dataset
        return Trainer(
            problem=dataset.problem,
            samples=dataset.train,
            validation=dataset.validation,
            recipe=Recipe(loss=loss),
            seed=dataset.seed,
            device=dataset.device,
            family=dataset.spec.family.component,
        )


def _require_memory(candidate: Candidate, dataset: Dataset, *, foreign: bool) -> None:
    """Raises `NotApplicable` if the memory that the architecture asks for is not free."""
    functions, free = dataset.train.ids.numel(), available_memory(dataset.device)
    assembly = Assembly(candidate.architecture, dataset.problem)
    all_at_once = assembly.working_bytes(functions, batch=0, unroll=1) > 0
    if all_at_once and not foreign:  # the shipped kernels check for themselves, and name a remedy
        return
    needed = assembly.working_bytes(functions, candidate.recipe.batch, candidate.recipe.unroll)
    if needed > free * (1 if all_at_once else OVERESTIMATE):
        remedy = "" if all_at_once else "; lower `training.batch`, or choose a smaller model"
        raise NotApplicable(
            f"fitting {functions:,} functions needs {byte_size(needed)} of memory at once, and "
            f"{byte_size(free)} is free{remedy}"
        )
