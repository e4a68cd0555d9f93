"""Writes a planned suite as one YAML file that holds nothing of the machine that it ran on."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from mnobench.api import Named
from mnobench.api.settings import stated
from mnobench.identity.component import kind_of
from mnobench.registry import Registry, fold
from mnobench.suite.configure import changed_settings
from mnobench.suite.document import MAX_DEPTH, Word
from mnobench.suite.fetching import Unopened
from mnobench.suite.local import entry_for
from mnobench.suite.validation import Place, last_step, merge, spelling, tidy

_PROSE = ("summary", "published")


@dataclass(frozen=True, kw_only=True)
class Written:
    """A suite as it was planned."""

    keys: Mapping[str, Any]
    """Its keys, with the options applied."""
    datasets: Sequence[Unopened]
    """The entries of `datasets` that some model runs on."""
    plugins: Mapping[Path, bytes]
    """The code of each plugin file, as it was run."""
    place: Place
    registry: Registry


class Portable:
    """A suite with its card files merged in, relative paths, and names in place of classes."""

    def __init__(self, written: Written) -> None:
        self._written = written
        self._paths: set[Path] = set()
        self.classes: set[str] = set()
        """The kind and name of each class that only Python knew."""
        self.lost: set[str] = set()
        """The keys whose values cannot be written."""
        keys = {key: value for key, value in written.keys.items() if key != "plugins"}
        keys["datasets"] = [*map(_without_origins, written.datasets)]
        keys["models"] = _running(keys["models"], {fold(each.name) for each in written.datasets})
        keys = self._plain(keys, Place(""), 0)
        names = _relative(self._paths, Path(os.path.normpath(written.place.folder.absolute())))
        self.files = set(names.values())
        """The relative paths that it names."""
        self.text = _as_yaml(keys, names)

    def _plain(self, value: Any, at: Place, depth: int) -> Any:
        if isinstance(value, Named):
            value = value.written
        if kind := kind_of(value):
            named = self._component({"family" if kind == "family" else "name": value})
            value = named if named.get("settings") or kind == "family" else named["name"]
        elif is_dataclass(value) and not isinstance(value, type):
            value = stated(value)
        elif hasattr(value, "tolist") and not isinstance(value, type):
            value = value.tolist()
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            return {
                self._key(key): self._plain(item, at / str(key), depth + 1)
                for key, item in self._component(value).items()
            }
        if isinstance(value, list | tuple | range) and depth < MAX_DEPTH:
            return [self._plain(item, at / i, depth + 1) for i, item in enumerate(value)]
        if isinstance(value, os.PathLike):
            return self._noted(self._written.place.path(Path(value)))
        if isinstance(value, str) and not isinstance(value, Word):
            return self._text(str.__str__(value), at)
        if value is None or type(value) in (bool, int, float, Word):
            return value
        self.lost.add(at.key)
        return None

    @staticmethod
    def _key(key: Any) -> Any:
        return key if type(key) in (bool, int, float, Word) else str(key)

    def _component(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        """An entry that has the name of its class, and the settings of its instance."""
        entry = dict(entry)
        for key, value in [*entry.items()]:
            if (kind := kind_of(value)) and key in (kind, "name"):
                cls = value if isinstance(value, type) else type(value)
                found = entry_for(self._written.registry, kind, cls)
                entry[key] = found.name
                if found.package == "local":
                    self.classes.add(f"{kind} {found.name}")
                if cls is not value:
                    own = tidy(cls, entry.get("settings"), self._written.place)
                    entry["settings"] = merge(changed_settings(value), own)
        return entry

    def _text(self, text: str, at: Place) -> str | Path:
        paths = self._written.place.paths
        if paths and (path := paths.seen.get((last_step(at.key), text))):
            return self._noted(path)
        if any(step in _PROSE for step in at.key.split(".")):
            return text
        # A setting that is only text may name a file too. "/data" is more likely an array's key.
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (these two accept any text)
        if path.is_absolute() and path.parts[2:] and os.path.exists(path):  # noqa: PTH110
            return self._noted(path)
        if re.fullmatch(r"\w+://[^\s\[\]]+", text):  # a password or a token may be part of it
            url = urlsplit(text)
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        return text

    def _noted(self, path: Path) -> Path:
        self._paths.add(path := Path(os.path.normpath(path)))
        return path


def _relative(paths: set[Path], home: Path) -> dict[Path, str]:
    """Each path from `home`. One outside it keeps only so much of its end as tells it apart."""
    names = {}
    for path in paths:
        if path.is_relative_to(home) and home != home.parent:
            names[path] = path.relative_to(home).as_posix()
            continue
        real = next(p for p in (path, *path.parents) if os.path.exists(p))  # noqa: PTH110
        count = max(1, len(path.relative_to(real).parts))  # a pattern stays whole
        rivals = [other.parts for other in paths - {path} if other.name == path.name]
        while any(other[-count:] == path.parts[-count:] for other in rivals):
            count += 1
        names[path] = "/".join(path.parts[1:][-count:])
    return names


def _as_yaml(keys: dict[str, Any], names: Mapping[Path, str]) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(Word, lambda to, w: to.represent_scalar("tag:yaml.org,2002:bool", w))
    Dumper.add_multi_representer(Path, lambda to, path: to.represent_str(names[path]))
    return yaml.dump(keys, Dumper=Dumper, sort_keys=False, allow_unicode=True)


def _without_origins(entry: Unopened) -> dict[str, Any]:
    """An entry without the settings that only fetch and check files, since `url` may be secret."""
    keys, family = entry.sweep.standalone, entry.family.component
    own = keys.get("settings") or {}
    origins = {f.name for f in fields(family) if f.metadata.get("checks_only")}
    settings = {key: value for key, value in own.items() if spelling(key) not in origins}
    if len(settings) == len(own):
        return keys
    if keys.get("family"):  # a path may have followed from the address
        for key, value in stated(family).items():
            is_path = isinstance(value, tuple) and value and isinstance(value[0], Path)
            if is_path and key not in map(spelling, settings):
                settings[key] = value
    return keys | {"settings": settings}


def _running(models: Sequence[dict[str, Any]], datasets: set[str]) -> list[dict[str, Any]]:
    """The models, without the names of the data sets that options have left out."""
    found = []
    for model in models:
        if (names := model.get("datasets")) is None:
            found.append(model)
        elif names := [name for name in names if fold(name.partition("[")[0]) in datasets]:
            found.append(model | {"datasets": names})
    return found
