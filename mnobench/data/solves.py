"""Keeps each solve of a user's family, finished or failed, in a store that outlives the cache."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from mnobench.api import Inputs
from mnobench.api.solving import Solve
from mnobench.atomic import write_atomically
from mnobench.errors import MnobenchError, NumericalError
from mnobench.identity.reads import noting_reads
from mnobench.locking import locked

_QUICK = 1.0  # seconds of work that a kill may lose
_GAIN = 0.75  # a slower call grows only while that lowers the time for each function so much


class _Entry(NamedTuple):
    file: Path
    row: int
    seconds: float
    fault: str | None


@dataclass(frozen=True)
class _Batch:
    keys: np.ndarray
    solve: Solve
    shape: tuple[int, int]
    failing: bool
    found: dict[str, Tensor] = field(default_factory=dict)

    def fail(self, key: str, reason: str) -> None:
        if not self.failing:
            raise NumericalError(reason)
        self.found[key] = torch.full(self.shape, torch.nan)


class _Pace:
    """Finds how many functions to give a solver at once: one, unless it is quick or vectorised."""

    def __init__(self) -> None:
        self.size, self._each, self._settled = 1, float("inf"), False

    def took(self, functions: int, seconds: float) -> None:
        if functions < self.size or self._settled:
            return
        if seconds < _QUICK / 2 or seconds / functions < _GAIN * self._each:
            self.size, self._each = 2 * self.size, seconds / functions
        else:
            self.size, self._settled = max(1, self.size // 2), True


@dataclass(eq=False)
class Solves:
    """The store of one family. Each call of its solver adds a file, which never changes.

    Processes share the work through a lock for each operator.
    """

    folder: Path
    keeps: Callable[[], bool]
    """Whether the folder's name still describes all that the family depends on."""
    redrawn: int = 0
    """How many operators were drawn again, because their solve had failed."""
    asked: list[float] = field(default_factory=list)
    """The CPU seconds that the functions of the last request took, whenever they were solved."""
    unsolved: set[str] | None = None
    """If set, nothing is solved: it collects the functions that would be, and those are zero."""
    _entries: dict[str, _Entry] = field(default_factory=dict)
    _listed: set[str] = field(default_factory=set)
    _pace: _Pace = field(default_factory=_Pace)

    def solved(
        self, ids: Tensor, inputs: Inputs, solve: Solve, shape: tuple[int, int], *, failing: bool
    ) -> Tensor:
        """The outputs [A, U, *shape]. With `failing` they are NaN where the solver raises."""
        keys = _keys(ids, inputs)
        batch = _Batch(keys, solve, shape, failing)
        while True:
            self._load(batch, keys)
            known = np.array([key in batch.found for key in keys.flat]).reshape(keys.shape)
            if known.all() or self.unsolved is not None:
                break
            with ExitStack() as held:
                rows, columns = self._claim(keys, known, held)
                self._load(batch, own := keys[rows, columns])
                if batch.found.keys().isdisjoint(own.flat):
                    self._solve(batch, rows, columns)
        if self.unsolved is not None:
            self.unsolved.update(keys[~known])
        self.asked = [self._entries[key].seconds for key in keys.flat if key in self._entries]
        blank = torch.zeros(shape)
        return torch.stack([batch.found.get(key, blank) for key in keys.flat]).unflatten(
            0, keys.shape
        )

    def _claim(
        self, keys: np.ndarray, known: np.ndarray, held: ExitStack
    ) -> tuple[list[int], slice]:
        """Locks some operators that lack the same functions. It waits if others have them all."""
        waiting, rows = np.flatnonzero(~known.all(1)).tolist(), list[int]()
        columns = slice(0)
        for wait, row in [*((False, row) for row in waiting), (True, waiting[0])]:
            if rows and (
                wait or (len(rows) + 1) * (columns.stop - columns.start) > self._pace.size
            ):
                break
            first = int(known[row].argmin())
            run = int(np.append(known[row, first:], True).argmax())
            own = slice(first, first + min(run, self._pace.size))
            if not rows or own == columns:
                with suppress(TimeoutError), noting_reads(None):
                    self._lock(keys[row, 0], held, wait=wait)
                    rows, columns = [*rows, row], own
        return rows, columns

    def _lock(self, key: str, held: ExitStack, *, wait: bool) -> None:
        try:
            held.enter_context(locked(self.folder.parent / "locks" / f"{key[:3]}.lock", wait=wait))
        except TimeoutError:
            raise
        except OSError as error:
            _cannot_keep(self.folder.parent, error.strerror)

    def _solve(self, batch: _Batch, rows: list[int], columns: slice) -> None:
        keys, start, clock = batch.keys[rows, columns], time.process_time(), time.perf_counter()
        own = keys.ravel().tolist()
        try:
            y = batch.solve(rows, columns)
        except NumericalError as error:
            if len(own) == 1:
                self._keep(own, torch.zeros(1), time.process_time() - start, str(error))
                return batch.fail(own[0], str(error))
            if not batch.failing:
                raise
            self._pace.size = 1  # finding the culprit repeats the others of its call
            for row, column in product(rows, range(columns.start, columns.stop)):
                self._solve(batch, [row], slice(column, column + 1))
            return None
        if list(y.shape) != (shape := [*keys.shape, *batch.shape]):
            raise MnobenchError(f"`solve` gave y as {list(y.shape)}; expected {shape}")
        y = y.detach().float().cpu().flatten(0, 1)
        self._pace.took(len(own), time.perf_counter() - clock)
        batch.found.update(zip(own, y, strict=True))
        return self._keep(own, y, (time.process_time() - start) / len(own), None)

    @noting_reads(None)
    def _keep(self, keys: list[str], y: Tensor, seconds: float, fault: str | None) -> None:
        if self.keeps():
            name = hashlib.sha256("".join(keys).encode()).hexdigest()[:32]
            about = {"solves": json.dumps([keys, seconds, fault])}
            content = safetensors.torch.save({"y": y.contiguous().clone()}, about)
            try:
                write_atomically({self.folder / f"{name}.safetensors": content})
            except OSError as error:
                _cannot_keep(self.folder.parent, error.strerror)

    @noting_reads(None)
    def _refresh(self) -> None:
        """A damaged file counts as missing."""
        names = os.listdir(self.folder) if self.folder.is_dir() else ()  # noqa: PTH208 (quicker)
        for path in (self.folder / name for name in {*names} - self._listed):
            if path.suffix == ".safetensors":
                with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
                    keys, seconds, fault = json.loads(file.metadata()["solves"])
                    self._entries |= {
                        k: _Entry(path, i, seconds, fault) for i, k in enumerate(keys)
                    }
                    self._listed.add(path.name)

    @noting_reads(None)
    def _load(self, batch: _Batch, keys: np.ndarray) -> None:
        self._refresh()
        read = cache(lambda path: safetensors.torch.load(path.read_bytes())["y"])
        for key in keys.ravel().tolist():
            if key in batch.found or (entry := self._entries.get(key)) is None:
                continue
            if entry.fault is not None:
                batch.fail(key, entry.fault)
                continue
            with suppress(OSError, SafetensorError):
                batch.found[key] = read(entry.file)[entry.row]


def _keys(ids: Tensor, inputs: Inputs) -> np.ndarray:
    """[A, U]: a digest of each function's random stream, its inputs and its points."""
    alpha, u, x = (t.detach().float().cpu().numpy() for t in (inputs.alpha, inputs.u, inputs.x))
    points = np.array([[hashlib.sha256(own.tobytes()).hexdigest() for own in row] for row in x])
    points, numbers = np.broadcast_to(points, ids.shape), ids.numpy()

    def key(a: int, f: int) -> str:
        parts = (numbers[a, f], alpha[a], u[a, f], points[a, f])
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:32]

    return np.array([key(*place) for place in np.ndindex(*ids.shape)]).reshape(ids.shape)


@cache
def _cannot_keep(folder: Path, reason: str | None) -> None:
    logging.getLogger("mnobench").warning("cannot keep solves in %s: %s", folder, reason)
