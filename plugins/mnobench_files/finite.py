"""Base class for families that read a fixed set of samples."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BeforeValidator
from torch import Tensor

from mnobench import InputError
from mnobench.api import (
    Draw,
    Family,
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
from mnobench.api.reader import no_reader, other_files, reader_for
from mnobench_files.layouts.labels import shuffled
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.sources import expand
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.netcdf import files_of
from mnobench_files.splitting.draws import Draws, SplitSettings
from mnobench_files.splitting.marking import marks_of
from mnobench_files.splitting.splits import Splits
from mnobench_files.splitting.splitter import Splitter
from mnobench_files.splitting.stated import Rows

_NOTES = 20


def _digest(value: object) -> str:
    digits = str(value).strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise ValueError("expected the 64 hexadecimal digits that `sha256sum` prints")
    return digits


def _by_name(value: Any) -> Any:
    return value if value is None or isinstance(value, Mapping) else {"*": value}


@dataclass(frozen=True, kw_only=True)
class Sups(Settings):
    """Upper bounds on the absolute values of alpha, u and y."""

    alpha: Positive | None = None
    u: Positive | None = None
    y: Positive | None = None


Digest = Annotated[str, BeforeValidator(_digest)]


@dataclass(frozen=True, kw_only=True)
class FiniteFamily(Family):
    """A family whose samples are read from files and divided into splits once.

    A subclass implements `_make_splits`, which reads the files and splits their samples. This
    class implements the methods of `Family` on the result.
    """

    reader_revision = 2

    path: tuple[Path, ...]
    """A file, a list of files, or a pattern with `*`."""
    test_path: tuple[Path, ...] = ()
    """The test files, in the same forms as `path`. Without them, the test is a share of `path`."""
    ood_path: tuple[Path, ...] = added(())
    """Files from a shifted distribution. Half of their samples are scored as `ood`, and the other
    half is held out for a certificate."""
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
    sha256: Annotated[dict[str, Digest] | None, BeforeValidator(_by_name)] = field(
        default=None, metadata={"checks_only": True}
    )
    """The SHA-256 digest that the file must have, or a digest for each of several file names."""
    sup: Sups | None = added(None)
    """Bounds on all absolute values, as in {u: 3, y: 1}. They must be known in advance, and not
    measured on these samples."""
    reader: Named[Reader] | None = added(None)
    """The reader of all its files, as a name or as {name: ..., settings: {...}}. By default each
    file's ending chooses one."""
    installed_readers: tuple[Named[Reader], ...] = installed(Reader)

    def __post_init__(self) -> None:
        if not self.path:
            raise ValueError("path: expected one or more files")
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
        return Splitter(Draws(pool, test, ood, settings)).split()

    @cached_property
    def _paths(self) -> list[list[Path]]:
        """The files for training, for the test and for `ood`."""
        return [expand(paths) for paths in (self.path, self.test_path, self.ood_path)]

    def _patterns(self) -> Iterable[Path]:
        """Every path or pattern that the settings name."""
        return (*self.path, *self.test_path, *self.ood_path)

    def _reader_of(self, path: Path) -> Named[Reader]:
        if reader := self.reader or reader_for(path, self.installed_readers):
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
        paths = [path for paths in self._paths for path in paths]
        others = [other for path in paths for other in other_files(self._reader_of(path), path)]
        return dict.fromkeys(file for path in (*paths, *others) for file in files_of(path))

    def expected_digests(self) -> Mapping[Path, str]:
        files, expected = list(self.files()), {}
        for name, digest in (self.sha256 or {}).items():
            named = (
                self._paths[0] if name == "*" else [f for f in files if name in (f.name, str(f))]
            )
            if len(named) != 1 or named[0].is_dir():
                names = ", ".join(file.name for file in files[:6])
                raise InputError(f"sha256: expected a digest by the name of one file, of {names}")
            expected[named[0]] = digest
        return expected

    def problem(self) -> Problem:
        splits = self.splits
        pool = splits.rows["train"][0]
        pools = {pool for pool, _ in splits.rows.values()}
        lines = {line for pool in pools for shard in pool.shards for line in shard.text or ()}
        vocabulary = tuple(sorted({token for line in lines for token in line.split()})) or None
        export = pool.shards[0].layout.export
        spaces = {
            name: replace(space, sup=getattr(self.sup, name, None) or space.sup)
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
        return list(dict.fromkeys([*notes[:_NOTES], *more, *self.splits.caveats]))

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
        samples = pool.samples(rows[:, : request.n_u])
        available = samples.y.shape[2]
        if request.points == "shared" and request.n_x in (None, available):
            return samples
        streams = Streams(samples.ids.numpy().view(np.uint64)).fork(request.seed)
        x, y = take_nodes(samples.inputs.x, samples.y, choose_nodes(available, request, streams))
        return replace(samples, inputs=replace(samples.inputs, x=x), y=y)
