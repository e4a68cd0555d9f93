"""The data files, libraries and other files that components use, as they were when a run began."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mnobench.api import Family, Settings
from mnobench.errors import InputError
from mnobench.identity.cache import Cache
from mnobench.identity.component import Part
from mnobench.identity.contents import file_digest
from mnobench.identity.usage import Usage, usage_of_code, with_named_files


@dataclass(frozen=True, kw_only=True)
class Dependencies:
    files: tuple[tuple[str, str], ...] = ()
    """The name and digest of each data file."""
    paths: tuple[Path, ...] = ()
    """The path of each data file, in the same order."""
    usages: Mapping[tuple[str, ...], Usage] = field(default_factory=dict)
    """What each component uses, by its kind, label and code."""

    def usage(self, part: Part[Any]) -> Usage:
        return self.usages.get((part.kind, part.label, part.code), Usage())

    def key(self, part: Part[Any]) -> str:
        """A text that changes with the component's settings, its code and all that it reads."""
        return part.key + "".join(self.usage(each).key for each in (part, *part.members))


class Survey:
    """Finds the dependencies of cells, and examines each class and each file only once."""

    def __init__(self, cache: Cache, *, elsewhere: bool = False) -> None:
        """With `elsewhere`, cells run on another machine, so file times are not recorded."""
        self._cache, self._elsewhere = cache, elsewhere
        self._data: dict[int, Dependencies] = {}
        self._code: dict[tuple[type, bool, bool], Usage] = {}
        self._usages: dict[tuple[int, ...], Usage] = {}

    def find(
        self, family: Part[Family], parts: Iterable[Part[Any]], tried: Sequence[Settings] = ()
    ) -> Dependencies:
        """`tried` holds the architecture in `parts` once for each trial, with its settings."""
        if id(family) not in self._data:
            named = list(family.component.files())
            paths, labels = (
                tuple(map(Path.absolute, named)),
                map(family.component.file_label, named),
            )
            files = tuple(zip(labels, (file_digest(p, self._cache) for p in paths), strict=True))
            for path, checksum in family.component.expected_digests().items():
                algorithm, expected = f"sha256:{checksum}".split(":")[-2:]
                if (found := file_digest(path.absolute(), self._cache, algorithm)) != expected:
                    raise InputError(
                        f"{path}: {algorithm}: expected {expected}, but the file has {found}. "
                        "It is another version, or its download is damaged"
                    )
            self._data[id(family)] = Dependencies(files=files, paths=paths)
        variants: dict[tuple[str, ...], tuple[Part[Any], list[Settings]]] = {}
        for part in parts:
            _, known = variants.setdefault((part.kind, part.label, part.code), (part, []))
            known += [part.component, *(t for t in tried if type(t) is type(part.component))]
        usages = {key: self._usage(*found) for key, found in variants.items()}
        return replace(self._data[id(family)], usages=usages)

    def _usage(self, part: Part[Any], variants: Sequence[Settings]) -> Usage:
        if (code := (type(part.component), part.local, part.foreign)) not in self._code:
            found = usage_of_code(part, self._cache)
            self._code[code] = replace(found, stamps={}) if self._elsewhere else found
        if not part.foreign:
            return self._code[code]
        if (key := (id(part), *map(id, variants))) not in self._usages:
            self._usages[key] = with_named_files(self._code[code], variants, self._cache)
        return self._usages[key]
