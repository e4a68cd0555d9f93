"""A cell with all that its result depends on, and the cache keys that follow from that."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from mnobench.api import BoundEstimator, Draw
from mnobench.errors import InputError
from mnobench.runner.cache import Cache
from mnobench.suite.identity import digest, source_digest
from mnobench.suite.parts import Part
from mnobench.suite.plan import Cell

LIBRARIES = ("mnobench", "torch", "numpy", "scipy")


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def _harness(module: str) -> str:
    return digest(library_versions(), source_digest(module))


def file_digest(path: Path, store: Cache) -> str:
    """The SHA-256 of a file, remembered for as long as the file is untouched."""

    def compute() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().encode()

    try:
        stat = path.stat()
        stamp = (str(path.resolve()), stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)
        return store.fetch("files", digest(stamp), compute).decode()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a worker is sent."""

    cell: Cell
    files: tuple[tuple[str, str], ...] = ()
    """The name and digest of each data file."""
    device: str = "cpu"
    threads: int = 1
    first_seed: int = 0
    """Only cells with the suite's first seed keep examples, so that records stay small."""

    @cached_property
    def dataset_id(self) -> str:
        """Names the data by their description, so that it is the same on every machine."""
        dataset = self.cell.dataset
        requests = [dataset.request(s, 0) for s in ("train", "validation", "holdout", "test")]
        card = dataset.card
        noise = (card.noise, card.outliers, card.outlier_size) if card.outliers else card.noise
        described = (card.family, card.settings, card.revision, noise, requests, self.files)
        return digest(*described, *sorted(dataset.corrections))

    def draw_key(self, request: Draw) -> str:
        return digest(_harness("mnobench.api"), self.cell.dataset.family.key, request)

    @cached_property
    def fit_key(self) -> str:
        cell = self.cell
        data = (cell.dataset.family.key, self.dataset_id, cell.seed)
        model = (cell.model.part.source, cell.model.id)
        return digest(_harness("mnobench.runner.stages"), data, model, self.device, self.threads)

    @cached_property
    def score_key(self) -> str:
        return digest(self.fit_key, {part.label: part.key for part in self.cell.metrics})

    @cached_property
    def examples_key(self) -> str | None:
        return digest(self.fit_key, "examples") if self.cell.seed == self.first_seed else None

    def bound_key(self, bound: Part[BoundEstimator]) -> str:
        return digest(self.fit_key, bound.label, bound.key, self.cell.delta)

    @cached_property
    def key(self) -> str:
        bounds = [self.bound_key(bound) for bound in self.cell.bounds]
        return digest(self.score_key, self.examples_key, bounds)
