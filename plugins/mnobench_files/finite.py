"""Base class for families that read a fixed set of samples."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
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
from mnobench.api.family import MissingFile
from mnobench.api.marks import Marks
from mnobench.api.reader import no_reader, other_files, reader_for
from mnobench_files.layouts.labels import shuffled
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.sources import ROLES, expand
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.netcdf import files_of
from mnobench_files.remote.finding import located, missing, unchecked
from mnobench_files.remote.origins import (
    ONLY,
    Address,
    ByName,
    Md5,
    Origin,
    Sha256,
    data_folder,
    is_archive,
    name_in,
    origins_of,
)
from mnobench_files.splitting.draws import Draws, SplitSettings
from mnobench_files.splitting.marking import marks_of
from mnobench_files.splitting.splits import Splits
from mnobench_files.splitting.splitter import Splitter
from mnobench_files.splitting.stated import Rows

_NOTES = 20
_NOT_IN_ID = {"checks_only": True}


@dataclass(frozen=True, kw_only=True)
class Sups(Settings):
    """Upper bounds on the absolute values of alpha, u and y."""

    alpha: Positive | None = None
    u: Positive | None = None
    y: Positive | None = None


@dataclass(frozen=True, kw_only=True)
class FiniteFamily(Family):
    """A family whose samples are read from files and divided into splits once.

    A subclass implements `_make_splits`, which reads the files and splits their samples. This
    class implements the methods of `Family` on the result.
    """

    reader_revision = 2
    _pooled: ClassVar[bool] = False
    """Whether the training split has all samples, for a card's `folds`."""

    path: tuple[Path, ...] = field(default=(), metadata={"usually_required": True})
    """A file, a list of files, or a pattern with `*`. By default, the file that `url` ends in."""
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
    url: Annotated[dict[str, Address] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """The address of the file or of an archive that holds it, or an address for each of several
    names. Files are kept in MNOBENCH_DATA, and downloaded only if they have a checksum."""
    sha256: Annotated[dict[str, Sha256] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """The SHA-256 digest that the file must have, or a digest for each of several file names."""
    md5: Annotated[dict[str, Md5] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """Instead of `sha256`, where only the MD5 digest is published."""
    sup: Sups | None = added(None)
    """Bounds on all absolute values, as in {u: 3, y: 1}. They must be known in advance, and not
    measured on these samples."""
    reader: Named[Reader] | None = added(None)
    """The reader of all its files, as a name or as {name: ..., settings: {...}}. By default each
    file's ending chooses one."""
    installed_readers: tuple[Named[Reader], ...] = installed(Reader)

    def __post_init__(self) -> None:
        if not self.path and (name := name_in((self.url or {}).get(ONLY, ""))):
            if is_archive(Origin(name, "", None).name):
                raise ValueError('the key "path" is required, to say which file of the archive')
            object.__setattr__(self, "path", (data_folder() / name,))
        if not self.path:
            raise ValueError('the key "path" is required')
        if both := {*(self.sha256 or ())} & {*(self.md5 or ())}:
            raise ValueError(
                f"sha256 and md5 exclude each other{'' if ONLY in both else f', for {min(both)}'}"
            )
        if self.url:
            self._find_files()
        if self.test == 0:
            raise ValueError("test: expected a share above 0")
        if sum(share or 0 for share in (self.validation, self.holdout, self.test)) >= 1:
            raise ValueError("validation, holdout and test leave nothing to train on")
        for split in ("validation", "holdout", "test") if self.rows else ():
            if getattr(self, split) is not None and (split == "test" or getattr(self.rows, split)):
                raise ValueError(f"{split}: a share has no effect, since `rows` states that split")

    @property
    def _checksums(self) -> dict[str, str]:
        kinds = {"md5": self.md5 or {}, "sha256": self.sha256 or {}}
        return {name: f"{k}:{digits}" for k, own in kinds.items() for name, digits in own.items()}

    @property
    def _downloads(self) -> list[Origin]:
        names = list(dict.fromkeys(path.name for path in self._patterns()))
        return origins_of(self.url or {}, self._checksums, names)

    def _find_files(self) -> None:
        """Turns the paths of a card with a `url` into those at which its files lie."""
        origins = self._downloads
        found = {path: located(path, origins) for path in self._patterns()}
        for first, second in combinations(found, 2):
            named = first.name == second.name in (origin.name for origin in origins)
            if named or found[first] == found[second]:
                raise ValueError(f'url: two of the files are named "{first.name}"')
        self._move(found.__getitem__)

    def _move(self, place: Callable[[Path], Path]) -> None:
        """Replaces each of the `_patterns`. Only for `__post_init__`."""
        for role in ROLES:
            object.__setattr__(self, role, tuple(map(place, getattr(self, role))))

    def missing_files(self) -> Iterable[MissingFile]:
        return missing(self._patterns(), self._downloads) if self.url else ()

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
        archives = [origin for origin in self._downloads if origin.unpacked]
        for name, checksum in self._checksums.items():
            if any(checksum == archive.checksum for archive in archives):
                continue  # it was checked before it was unpacked
            named = (
                self._paths[0] if name == ONLY else [f for f in files if name in (f.name, str(f))]
            )
            if len(named) != 1 or named[0].is_dir():
                key, names = checksum.partition(":")[0], ", ".join(f.name for f in files[:6])
                raise InputError(f"{key}: expected a digest by the name of one file, of {names}")
            expected[named[0]] = checksum
        return expected

    def problem(self) -> Problem:
        splits = self.splits
        pool = splits.rows["train"][0]
        pools = {pool for pool, _ in splits.rows.values()}
        lines = {line for pool in pools for shard in pool.shards for line in shard.text or ()}
        vocabulary = tuple(sorted({token for line in lines for token in line.split()})) or None
        export = pool.shards[0].layout.export
        spaces = {
            name: replace(
                space, sup=getattr(self.sup, name, None) or space.sup, labels=_labels(pool, name)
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
        if self.url:
            paths = (path for path in self._patterns() if path not in self.expected_digests())
            if names := ", ".join(unchecked(paths, self._downloads)):
                more.append(f"no checksum says that the files are those of `url`: {names}")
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


def _labels(pool: Pool, role: str) -> tuple[str, ...]:
    """The names that a card gives to the channels of alpha, u or y."""
    space = pool.spaces[role]
    if not (
        names := [
            name for array in getattr(pool.shards[0].layout, role) or () for name in array.names
        ]
    ):
        return space.labels
    if not len(names) == len(set(names)) == space.channels:
        raise InputError(
            f"{role}.names: expected {space.channels:,} different names in all, one for each "
            f"channel; got {', '.join(names)}"
        )
    return tuple(names)
