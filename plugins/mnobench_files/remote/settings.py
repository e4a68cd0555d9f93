"""The settings that say where a card's files are, and from where they are downloaded."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Annotated

from mnobench import InputError
from mnobench.api import Family, added
from mnobench.api.family import MissingFile
from mnobench_files.gathering.names import ROLES, expand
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

_NOT_IN_ID = {"checks_only": True}


@dataclass(frozen=True, kw_only=True)
class LocatedFamily(Family):
    """A family with files, which it may have to download."""

    path: tuple[Path, ...] = field(default=(), metadata={"usually_required": True})
    """A file, a list of files, or a pattern with `*`. By default, the file that `url` ends in."""
    test_path: tuple[Path, ...] = ()
    """The test files, in the same forms as `path`. Without them, the test is a share of `path`."""
    ood_path: tuple[Path, ...] = added(())
    """Files from a shifted distribution. Half of their samples are scored as `ood`, and the other
    half is held out for a certificate."""
    url: Annotated[dict[str, Address] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """The address of the file or of an archive that holds it, or an address for each of several
    names. Files are kept in MNOBENCH_DATA, and downloaded only if they have a checksum."""
    sha256: Annotated[dict[str, Sha256] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """The SHA-256 digest that the file must have, or a digest for each of several file names."""
    md5: Annotated[dict[str, Md5] | None, ByName] = field(default=None, metadata=_NOT_IN_ID)
    """Instead of `sha256`, where only the MD5 digest is published."""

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

    def _patterns(self) -> Iterable[Path]:
        """Every path or pattern that the settings name."""
        return (*self.path, *self.test_path, *self.ood_path)

    def expected_digests(self) -> Mapping[Path, str]:
        files, expected = list(self.files()), {}
        archives = [origin for origin in self._downloads if origin.unpacked]
        for name, checksum in self._checksums.items():
            if any(checksum == archive.checksum for archive in archives):
                continue  # it was checked before it was unpacked
            named = (
                expand(self.path)
                if name == ONLY
                else [f for f in files if name in (f.name, str(f))]
            )
            if len(named) != 1 or named[0].is_dir():
                key, names = checksum.partition(":")[0], ", ".join(f.name for f in files[:6])
                raise InputError(f"{key}: expected a digest by the name of one file, of {names}")
            expected[named[0]] = checksum
        return expected

    def caveats(self) -> Iterable[str]:
        paths = (path for path in self._patterns() if path not in self.expected_digests())
        names = ", ".join(unchecked(paths, self._downloads)) if self.url else ""
        return [f"no checksum says that the files are those of `url`: {names}"] * bool(names)
