"""Checks that the files and code that a cell uses are those that its cache keys describe."""

import site
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

from mnobench.errors import InputError, MnobenchError
from mnobench.identity.cache import Cache
from mnobench.identity.component import Part
from mnobench.identity.contents import contents_digest, file_digest, files_under, stamp_of
from mnobench.identity.dependencies import Dependencies
from mnobench.identity.reads import noting_reads, read_by, written

_FILES_A_CALL = 256
_CODE = (".py", ".pyc", ".pyi", ".so", ".pyd", ".dll", ".dylib")

# Like the records in `reads`, these last as long as the process.
_covered: dict[str, set[Path]] = defaultdict(set)
"""For each component's code digest, the paths that some cache key has covered."""
_loaded: WeakKeyDictionary[type, str] = WeakKeyDictionary()


@cache
def _is_software(path: Path) -> bool:
    """Whether a file is code, a user's configuration or part of the system, and so not data."""
    homes = [sys.prefix, sys.base_prefix, site.getusersitepackages(), "/dev", "/etc", "/proc"]
    homes += ["/sys", "/usr/share", "/usr/lib"]
    settings = path.is_relative_to(Path.home()) and path.relative_to(Path.home()).parts[0][0] == "."
    metadata = any(part.endswith(("-info", "-packages")) for part in path.parts)
    installed = any(path.is_relative_to(Path(home).resolve()) for home in homes)
    return path.suffix in _CODE or settings or metadata or installed


class Watch:
    def __init__(self, needs: Dependencies, parts: Iterable[Part[Any]], cache: Cache) -> None:
        self.needs, self._cache = needs, cache
        self.foreign = [part for part in parts if part.foreign]
        self._data = {path: stamp_of(path) for path in needs.paths}
        self._data_seen, self._calls = False, 0
        self.changed: set[Path] = set()
        """The files and folders named in settings that have changed since the run began."""
        self._reasons: dict[str, None] = {}
        for part in self.foreign:
            _covered[part.code] |= {p.resolve() for p in (*needs.paths, *needs.usage(part).roots)}

    def checked_cache(self) -> Cache:
        return _CheckedCache(self._cache.root, self.reasons_not_to_cache)

    @noting_reads(None)
    def check_data(self, *, always: bool = True) -> None:
        """Raise `InputError` if a data file is not what it was when the run began.

        Unless `always`, many files are checked only at every so many calls.
        """
        self._calls += 1
        if not always and self._data_seen and self._calls % (1 + len(self._data) // _FILES_A_CALL):
            return
        for path, (_, sha256) in zip(self.needs.paths, self.needs.files, strict=False):
            now = stamp_of(path)
            same = self._data_seen and now == self._data[path]
            if not same and (now is None or file_digest(path, self._cache) != sha256):
                raise _changed(path)
            self._data[path] = now
        self._data_seen = True

    @noting_reads(None)
    def reasons_not_to_cache(self) -> list[str]:
        """The reasons not to cache this cell. Raises if its results cannot be trusted at all."""
        self.check_data()
        for part in self.foreign:
            self._reasons |= dict.fromkeys([*self._check_code(part), *self._check_named(part)])
            for path in self.unnamed(part):
                self._reasons[
                    f'it is not cached, because "{part.label}" reads {path.name}. Name that file '
                    "in a setting, or return it from a method `files`"
                ] = None
        return list(self._reasons)

    def unnamed(self, part: Part[Any]) -> list[Path]:
        """The files that a component has read and that no key covers."""
        read = sorted(p for p in read_by[part.code] - written if not _is_software(p))
        roots = _covered[part.code]
        return [path for path in read if roots.isdisjoint([path, *path.parents])]

    def _check_code(self, part: Part[Any]) -> Iterator[str]:
        usage = self.needs.usage(part)
        for path, stamp in usage.stamps.items():
            if stamp_of(path) != stamp and path.resolve() not in written:
                if path.suffix in _CODE:
                    raise MnobenchError(f"{path.name} was edited during the run. Run it again")
                yield f"it is not cached, because {path.name} changed during the run"
        now = part.code + usage.code
        if not part.local and _loaded.setdefault(type(part.component), now) != now:
            yield (
                f'it is not cached, because the code of "{part.label}" has changed since Python '
                "loaded it, and the old code may have run. Restart Python, or use workers"
            )

    def _check_named(self, part: Part[Any]) -> Iterator[str]:
        for root, expected in self.needs.usage(part).named.items():
            if contents_digest(root, files_under(root), self._cache) == expected:
                continue
            self.changed.add(root)
            if any(path.is_relative_to(root.resolve()) for path in written):
                continue  # the component wrote it, as it might a log
            if root.resolve() in read_by[part.code]:
                raise _changed(root)
            yield f"it is not cached, because {root.name} changed during the run"


def _changed(path: Path) -> InputError:
    return InputError(
        f"{path}: it changed during the run, so cells would differ in what they read. Finished "
        "cells are kept; run again"
    )


@dataclass(frozen=True)
class _CheckedCache(Cache):
    """Keeps new entries in memory, unshared, once the `Watch` has a reason not to cache."""

    reasons_not_to_cache: Callable[[], list[str]]
    in_memory: dict[tuple[str, str], bytes] = field(default_factory=dict)

    @noting_reads(None)
    def get(self, stage: str, key: str) -> bytes | None:
        return self.in_memory.get((stage, key)) or super().get(stage, key)

    @noting_reads(None)
    def put(self, stage: str, key: str, content: bytes) -> None:
        if self.keeps():
            super().put(stage, key, content)
        else:
            self.in_memory[stage, key] = content

    @noting_reads(None)
    def fetch_file(self, stage: str, key: str, write: Callable[[BinaryIO], None]) -> BinaryIO:
        return super().fetch_file(stage, key, write)

    def keeps(self) -> bool:
        return not self.reasons_not_to_cache()
