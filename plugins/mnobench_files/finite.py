"""Base class for families that read a fixed set of samples."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from mnobench import InputError
from mnobench.api import (
    Draw,
    Fraction,
    Named,
    Positive,
    Problem,
    Reader,
    Samples,
    Settings,
    Split,
    Streams,
    added,
    choose_nodes,
    installed,
    take_nodes,
)
from mnobench.api.marks import Marks
from mnobench.api.reader import no_reader, reader_for
from mnobench_files.gathering.names import expand, labels
from mnobench_files.layouts.channels import channel_names
from mnobench_files.layouts.labels import shuffled
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.opening import files_behind
from mnobench_files.remote.settings import LocatedFamily
from mnobench_files.splitting.draws import Draws, SplitSettings
from mnobench_files.splitting.marking import marks_of
from mnobench_files.splitting.splits import Splits
from mnobench_files.splitting.splitter import Splitter
from mnobench_files.splitting.stated import Rows

_NOTES = 20
_Variant = TypeVar("_Variant", bound="FiniteFamily")


@dataclass(frozen=True, kw_only=True)
class Sups(Settings):
    """Upper bounds on the absolute values of alpha, u and y."""

    alpha: Positive | None = None
    u: Positive | None = None
    y: Positive | None = None


@dataclass(frozen=True, kw_only=True)
class FiniteFamily(LocatedFamily):
    """A family whose samples are read from files and divided into splits once.

    A subclass implements `_make_splits`, which reads the files and splits their samples. This
    class implements the methods of `Family` on the result.
    """

    reader_revision = 4
    _pooled: ClassVar[bool] = False
    """Whether the training split has all samples, for a card's `folds`."""

    validation: Fraction | None = None
    """The share of `path` that is set aside for validation; by default 0.1."""
    holdout: Fraction | None = None
    """The share held out for certificates; by default 0.1, or 0 where they would decline."""
    test: Fraction | None = None
    """The share for the test, where it has no files of its own; by default 0.2."""
    rows: Rows | None = added(None)
    """A stated split, as in {train: [0, 1000], test: [-200, null]}, by Python's slices. Unless
    `validation` and `holdout` have rows too, their shares come out of `train`."""
    independent: bool | None = None
    """Whether each sample, or each operator, is a separate random draw. A certificate needs true,
    or a `group`. Relations that the files themselves show still count."""
    sup: Sups | None = added(None)
    """Bounds on all absolute values, as in {u: 3, y: 1}. They must be known in advance, and not
    measured on these samples."""
    reader: Named[Reader] | None = added(None)
    """The reader of all its files, as a name or as {name: ..., settings: {...}}. By default each
    file's ending chooses one."""
    installed_readers: tuple[Named[Reader], ...] = installed(Reader)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test == 0:
            raise ValueError("test: expected a share above 0")
        if sum(share or 0 for share in (self.validation, self.holdout, self.test)) >= 1:
            raise ValueError("validation, holdout and test leave nothing to train on")
        for split in ("validation", "holdout", "test") if self.rows else ():
            if getattr(self, split) is not None and (split == "test" or getattr(self.rows, split)):
                raise ValueError(f"{split}: a share has no effect, since `rows` states that split")

    @abstractmethod
    def _make_splits(self) -> Splits: ...

    @cached_property
    def splits(self) -> Splits:
        return self._make_splits()

    def _split(self, pool: Pool, test: Pool | None, ood: Pool | None, **more: Any) -> Splits:
        if test is not None and self.test is not None:
            raise InputError("test: a share has no effect, since the test has samples of its own")
        shares: Any = {"validation": self.validation, "holdout": self.holdout, "test": self.test}
        settings = SplitSettings(independent=self.independent, rows=self.rows, **shares, **more)
        if self._pooled:
            if stated := [
                key
                for key, value in {**shares, "rows": self.rows, "test_path": test}.items()
                if value is not None
            ]:
                raise InputError(
                    f"{stated[0]}: it has no effect with `folds`, which tests every sample"
                )
            return Splitter(Draws(pool, test, ood, settings, self)).pooled()
        return Splitter(Draws(pool, test, ood, settings, self)).split()

    def _as(self, variant: type[_Variant], **more: Any) -> _Variant:
        """Another form of this family, with the same settings."""
        shared = {each.name for each in fields(self)} & {each.name for each in fields(variant)}
        return variant(**{name: getattr(self, name) for name in shared} | more)

    @cached_property
    def _labels(self) -> dict[Path, PurePath]:
        """Every file that the settings name, with the end of its path that identifies it."""
        return labels(self._patterns(), self._words_in_names())

    def _words_in_names(self) -> list[str]:
        return []

    def file_label(self, path: Path) -> str:
        return self._labels[path].as_posix() if path in self._labels else path.name

    @cached_property
    def _readers(self) -> dict[str, Named[Reader] | None]:
        return {}

    def _reader_of(self, path: Path) -> Named[Reader]:
        """Files whose names differ only in digits before their ending have the same reader."""
        if (kind := re.sub(r"\d", "", path.stem) + path.suffix) not in self._readers:
            self._readers[kind] = self.reader or reader_for(path, self.installed_readers)
        if reader := self._readers[kind]:
            return reader
        raise no_reader(path, self.installed_readers)

    def used_components(self) -> Iterable[Named[Reader]]:
        """The readers of its files. Others that are installed stay out of its keys."""
        used: dict[Named[Reader], None] = {}
        for pattern in self._patterns():
            with suppress(InputError):  # it is raised again if these files are read
                for path in expand([pattern]):
                    used[self._reader_of(path)] = None
        return used

    def files(self) -> Iterable[Path]:
        paths = expand((*self.path, *self.test_path, *self.ood_path))
        return dict.fromkeys(f for path in paths for f in files_behind(path, self._reader_of(path)))

    def problem(self) -> Problem:
        splits = self.splits
        pool = splits.rows["train"][0]
        pools = {pool for pool, _ in splits.rows.values()}
        lines = {line for pool in pools for shard in pool.shards for line in shard.text or ()}
        vocabulary = tuple(sorted({token for line in lines for token in line.split()})) or None
        export = pool.shards[0].layout.export
        spaces = {
            name: replace(
                space,
                sup=getattr(self.sup, name, None) or space.sup,
                labels=channel_names(pool, name),
            )
            for name, space in pool.spaces.items()
        }
        for name in ("u", "y"):  # the test may have the largest mesh
            spaces[name] = replace(spaces[name], most=max(p.spaces[name].most for p in pools))
        if export and spaces["y"].points is None and export.problem.v.points is not None:
            spaces["y"] = export.problem.v  # only its training points are random
        if self.sup and not spaces["alpha"].channels:
            spaces["alpha"] = replace(spaces["alpha"], sup=0.0)
        return Problem(
            alpha=spaces["alpha"],
            u=spaces["u"],
            v=spaces["y"],
            parametric=export.problem.parametric if export else pool.shards[0].parametric,
            rollout=export.problem.rollout if export else None,
            groups=export.problem.groups if export else None,
            symmetries=export.problem.symmetries if export else None,
            vocabulary=export.problem.vocabulary if export else vocabulary,
            iid_operators=splits.dependence is None,
            unit=splits.unit,
            scope=splits.dependence or splits.scope,
            iid_training=splits.iid_training,
            iid_undeclared=splits.undeclared,
        )

    def size(self, split: Split) -> int:
        return len(self.splits.rows[split][1]) if split in self.splits.rows else 0

    def default_size(self, split: Split) -> int:
        return (split == "ood" and self.splits.ood_tested) or self.size(split)

    def related_rows(self, request: Draw) -> Tensor:
        return torch.from_numpy(self.splits.relations.sets[self._rows(request)[:, 0]])

    def failed_samples(self) -> int:
        return self.splits.failed

    def mesh_triangles(self, nodes: Tensor) -> Tensor | None:
        cells = self.splits.rows["test"][0].cells(nodes.float())
        if cells is None or cells.shape[1] < 3:
            return None
        return cells if cells.shape[1] == 3 else torch.cat([cells[:, :3], cells[:, [0, 2, 3]]])

    def test_shift(self) -> str | None:
        return self.splits.shift

    def caveats(self) -> Iterable[str]:
        shards = [shard for pool, _ in self.splits.rows.values() for shard in pool.shards]
        notes = list(dict.fromkeys(note for shard in shards for note in shard.notes))
        more = [f"and {len(notes) - _NOTES:,} more notes on the files"] * (len(notes) > _NOTES)
        return list(
            dict.fromkeys([*notes[:_NOTES], *more, *super().caveats(), *self.splits.caveats])
        )

    def cuts_own_splits(self) -> bool:
        return not self.splits.rows["train"][0].shards[0].layout.export

    def marks(self, request: Draw, files: Mapping[Path, str], *, related: bool) -> Marks:
        pool = self.splits.rows[request.split][0]
        return marks_of(self.splits, pool, self._rows(request), files, related=related)

    def _rows(self, request: Draw) -> Indices:
        """The samples [A, U] of a request's rows. A part of a test file is picked at random, since
        the file may be sorted."""
        splits, size = self.splits, self.size(request.split)
        if (stop := request.start + request.n_alpha) > size:
            raise InputError(f"the {request.split} split has {size:,} {splits.unit}s, not {stop:,}")
        rows = splits.rows[request.split][1]
        tested = request.split == "test" or (request.split == "ood" and not splits.ood_tested)
        if splits.ordered_test and tested and (request.total or size) < size:
            rows = rows[Streams.seeded("rows", request.seed).uniform(size).argsort().numpy()]
        return rows[request.start : stop]

    def draw(self, request: Draw) -> Samples:
        rows, pool = self._rows(request), self.splits.rows[request.split][0]
        if (request.n_u or 0) > rows.shape[1]:
            most = f"{pool.name} has {rows.shape[1]:,} for each operator"
            if self.splits.unit == "function":
                most = "the split is by function, where n_alpha and n_test count functions"
            raise InputError(f"n_u is {request.n_u}, but {most}")
        if self.splits.ordered_functions and (request.n_u or rows.shape[1]) < rows.shape[1]:
            rows = shuffled(rows, "functions", request.seed)
        samples = self._samples(pool, rows[:, : request.n_u], request)
        available = samples.y.shape[2]
        if request.points == "shared" and request.n_x in (None, available):
            return samples
        streams = Streams(samples.ids.numpy().view(np.uint64)).fork(request.seed)
        x, y = take_nodes(samples.inputs.x, samples.y, choose_nodes(available, request, streams))
        return replace(samples, inputs=replace(samples.inputs, x=x), y=y)

    def _samples(self, pool: Pool, rows: Indices, request: Draw) -> Samples:
        return pool.samples(rows)
