"""Asks a family for samples: in blocks of bounded size, checked and cached."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Any

from mnobench.api import Draw, GeneratedFamily, Problem, Samples
from mnobench.api.data import copied
from mnobench.api.generated import operators_of
from mnobench.api.solving import kept_by
from mnobench.data.choosing import Chooser
from mnobench.data.family_checks import find_flaw
from mnobench.data.sample_checks import find_fault
from mnobench.data.solves import Solves
from mnobench.errors import InputError, MnobenchError, NumericalError
from mnobench.identity.cache import Cache, default_root, solves_folder
from mnobench.identity.code import harness_digest
from mnobench.identity.digests import digest
from mnobench.identity.watch import Watch
from mnobench.isolation import isolated
from mnobench.storage.samples import decode, encode
from mnobench.suite.dataset_spec import DatasetSpec
from mnobench.tasks.base import tasks_digest

_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Drawer:
    """Draws the samples of one card, applies its task, checks them, and caches generated ones."""

    spec: DatasetSpec
    watch: Watch
    cache: Cache | None
    _choices: dict[object, dict[str, Any]] = field(default_factory=dict, compare=False)

    @cached_property
    def solves(self) -> Solves | None:
        """The store of a user's solver, or of one that may fail. `--no-cache` has a new one."""
        family, needs = self.spec.family, self.watch.needs
        wanted = isinstance(family.component, GeneratedFamily) and (
            family.foreign or self.spec.redraws
        )
        if not (wanted and needs.usages):
            return None
        root = self.watch.checked_cache().root
        settings = {key: value for key, value in family.settings.items() if key != "missing"}
        used = [needs.usage(part).key for part in (family, *family.members)]
        name = digest(family.code, settings, used, needs.files)
        folder = solves_folder() if root == default_root() else root / "solves"
        return Solves(folder / name, lambda: not self.watch.reasons_not_to_cache())

    def failures(self, request: Draw) -> int:
        """How many operators were drawn for a request, and left out since their solve failed."""

        def count() -> bytes:
            fresh = replace(self, cache=None)
            for _ in fresh.blocks(request):
                pass
            return json.dumps(fresh.solves.redrawn if fresh.solves else 0).encode()

        return json.loads(self._fetch(count, request, self.spec.card.choose, "failures"))

    def unsolved(self, requests: Iterable[Draw]) -> set[str] | None:
        """Names the functions that a user's solver would be asked for. It solves none."""
        pretending = replace(self, cache=None)
        if pretending.solves is None or self.spec.card.choose != "random":
            return None
        pretending.solves.unsolved = set()
        for request in requests:
            with suppress(NumericalError):  # the run will report it
                for _ in pretending.blocks(request):
                    pass
        return pretending.solves.unsolved

    def blocks(self, request: Draw, most: int | None = None) -> Iterator[Samples]:
        """Yields a request's noiseless samples in blocks: all its rows, or the first `most`."""
        if request.n_alpha == 0:
            return
        if request.split == "train" and self.spec.card.choose != "random":
            rows = self.choice(request.seed, request.device)["rows"][:most]
            yield from (self._operator(request, row) for row in rows)
            return
        if not self.spec.generated:
            request = replace(request, total=request.n_alpha)
        n_u = request.n_u or self._block(replace(request, n_alpha=1)).y.shape[1]
        step = max(1, _BLOCK_VALUES // (n_u * values_per_function(self.spec.source, request)))
        rows = min(request.n_alpha, most or request.n_alpha)
        for start in range(0, rows, step):
            first = request.start + start
            yield self._block(replace(request, start=first, n_alpha=min(step, rows - start)))

    def _operator(self, request: Draw, row: int) -> Samples:
        return self._block(replace(request, start=row, n_alpha=1))

    def choice(self, seed: int, device: str) -> dict[str, Any]:
        """The `rows` of the pool that the card picks, and the CPU `seconds` that picking took."""
        card, family = self.spec.card, self.spec.family.component
        request = replace(self.spec.request("train", 0), seed=seed, device=device)

        def compute() -> bytes:
            pool = replace(request, n_alpha=self.spec.pool, n_u=1)
            with isolated(0), self.spec.family.noting_reads():
                alpha = operators_of(family, pool)
            solve = partial(self._operator, replace(request, n_x=None, points="shared"))
            chooser = Chooser(self.spec.source.alpha, alpha, solve)
            return json.dumps(chooser.choose(card.choose, request.n_alpha)).encode()

        if (key := (request, card.choose, self.spec.pool)) not in self._choices:
            self._choices[key] = json.loads(self._fetch(compute, *key, stage="choices"))
        return self._choices[key]

    def solver_seconds(self, test: Draw) -> float | None:
        """The solver's CPU seconds for one function. A quick solver is timed on a batch."""
        if not self.spec.generated:
            return None

        def timed(rows: int) -> float:
            start = time.process_time()
            self._from_family(replace(test, n_alpha=rows, n_u=1), NumericalError)
            return (time.process_time() - start) / rows

        def compute() -> bytes:
            if self.solves:  # it knows the time of each solve
                self._from_family(replace(test, n_alpha=min(test.n_alpha, 64)), NumericalError)
                return json.dumps(fmean(self.solves.asked or [0]) or None).encode()
            alone = timed(1)
            rows = min(test.n_alpha, 64, int(0.2 / max(alone, 1e-4)))
            return json.dumps(min(alone, timed(rows)) if rows > 1 else alone).encode()

        return json.loads(self._fetch(compute, test, "seconds"))

    def vet(self, train: Draw) -> None:
        """Refuses a plugin's family if `find_flaw` finds a bug that makes its splits wrong."""
        family, request = self.spec.family, replace(train, device="cpu")

        def check() -> bytes:
            # If the family raises an error here, the real draws will report it.
            with isolated(), family.noting_reads(), suppress(Exception):
                return json.dumps(find_flaw(family.component, request)).encode()
            return b"null"

        if family.foreign and (
            flaw := json.loads(self._fetch(check, replace(request, seed=0), "flaw"))
        ):
            raise MnobenchError(f'the family "{family.name}" {flaw}')

    def key(self, *what: object) -> str:
        """A cache key for `what`, which also covers the family, its files and the card's task."""
        needs, harness = self.watch.needs, harness_digest("mnobench.data.dataset")
        task = self.spec.task, tasks_digest(self.spec.problem)
        return digest(harness, needs.key(self.spec.family), needs.files, task, what)

    def _fetch(self, compute: Callable[[], bytes], *what: object, stage: str = "draws") -> bytes:
        return self.cache.fetch(stage, self.key(*what), compute) if self.cache else compute()

    def _block(self, request: Draw) -> Samples:
        if not self.spec.generated:  # samples from files are not cached
            with self.spec.place.blamed():
                return self._draw(request, InputError)
        if self.solves and self.cache and not self.cache.has("draws", key := self.key(request)):
            # Other workers share these solves, and must not wait for the whole block.
            self.cache.put("draws", key, encode(self._draw(request, NumericalError)))
        return decode(self._fetch(lambda: encode(self._draw(request, NumericalError)), request))

    def _draw(self, request: Draw, error: type[MnobenchError]) -> Samples:
        draw: Callable[[Draw], Samples] = partial(self._from_family, error=error)
        for sampling in self.spec.samplings:
            draw = partial(sampling.draw, source=draw, card=self.spec.card)
        # A family may hand out the tensors that it holds, and a model may write to them.
        return draw(request) if self.spec.generated else copied(draw(request))

    def _from_family(self, request: Draw, error: type[MnobenchError]) -> Samples:
        family = self.spec.family
        # A family that uses the global generators still gets other numbers for each request.
        seed = int(digest(request.seed, request.split, request.start)[:15], 16)
        try:
            with isolated(seed), family.noting_reads(), kept_by(self.solves, family.component):
                samples = family.component.draw(request)
        except Exception:
            self.watch.check_data()  # a file that was replaced may also seem damaged
            raise
        self.watch.check_data(always=False)
        if fault := find_fault(samples, self.spec.source, request):
            raise error(f'the family "{family.name}" gave {fault}')
        u, v = self.spec.source.u, self.spec.source.v
        return samples.padded(u.size, v.most or samples.y.shape[2])


def values_per_function(problem: Problem, request: Draw) -> int:
    """About how many numbers one function of a request takes."""
    own_points = request.points == "iid" or problem.v.points is None
    per_point = problem.v.channels + own_points * len(problem.v.axes) + bool(problem.v.most)
    sensors = sum(space.size * space.channels for space in (problem.alpha, problem.u))
    sensors += problem.u.most * (len(problem.u.axes) + 1)
    return max(1, sensors + (request.n_x or problem.v.size) * per_point)
