"""Conformance checks for readers. Each check's docstring is shown when it fails."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mnobench.api import Reader
from mnobench.api.reader import endings_of, other_files, read_arrays, reader_for
from mnobench.errors import NotApplicable
from mnobench.testing.group import ComponentGroup, require


class ReaderChecks(ComponentGroup[Reader]):
    foundations = (*ComponentGroup.foundations, "seeding")

    @cached_property
    def _arrays(self) -> dict[Path, dict[str, Any]]:
        """The arrays of each given file that has one of its endings, or of all if it has none."""
        endings = endings_of(self.named)
        paths = [path for path in self.bench.files if reader_for(path, [self.named]) or not endings]
        paths = [path for path in paths if self.named.component.recognises(path)]
        if not paths:
            raise NotApplicable(f"needs a file to read: pass --file NAME{''.join(endings[:1])}")
        return {path: self._read(path) for path in paths}

    def _read(self, path: Path) -> dict[str, Any]:
        return {key: array.values().copy() for key, array in read_arrays(self.named, path).items()}

    def shapes(self) -> None:
        """Give `endings` as in (".csv",). `read` must return a dict of arrays, which still work
        after it has returned, and whose numbers are not text."""
        require("*" not in "".join(endings_of(self.named)), "an ending is a pattern")
        for path, arrays in self._arrays.items():
            numeric = any(array.dtype.kind in "biufc" for array in arrays.values())
            require(numeric, f"{path}: none of its arrays holds numbers")

    def seeding(self) -> None:
        """Each worker reads the file anew, so sort any listing, and fill every array."""
        for path, arrays in self._arrays.items():
            require(_same(self._read(path), arrays), f"{path}: a second reading differs")

    def batching(self) -> None:
        """Large arrays are read in pieces, so follow each slice's start, stop and step."""
        for path, arrays in self._arrays.items():
            for key, array in read_arrays(self.named, path).items():
                index = (slice(1, None, 2),) * len(array.shape)
                same = _same(array[index], arrays[key][index])
                require(same, f"{path}: a slice of {key} differs from that part of the whole")

    def files(self) -> None:
        """Name each further file that `read` opens in `other_files`, or a change to it would leave
        the data's id and cached results as they were."""
        for path, arrays in self._arrays.items():
            with TemporaryDirectory() as folder:
                named = [
                    f.parent.resolve() / f.name for f in (path, *other_files(self.named, path))
                ]
                links = [Path(folder, *file.parts[1:]) for file in named]
                for link, file in zip(links, named, strict=True):
                    if file.exists() and not link.exists():  # it may lie in a linked folder
                        link.parent.mkdir(parents=True, exist_ok=True)
                        link.symlink_to(file)
                same = _same(self._read(links[0]), arrays)
            require(same, f"{path}: it reads other values away from the files beside it")


def _same(got: Any, expected: Any) -> bool:
    """Whether arrays, or dicts of them, are equal. NaN equals NaN."""
    try:
        np.testing.assert_equal(got, expected)
    except AssertionError:
        return False
    return True
