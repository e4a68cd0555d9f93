"""Finds the files of a card with a `url`, and says how to get those that are missing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from mnobench import InputError
from mnobench.api.family import MissingFile
from mnobench_files.gathering.names import expand
from mnobench_files.remote.origins import Origin, data_folder, is_archive


def _exists(pattern: Path) -> bool:
    with suppress(InputError, OSError):
        return bool(expand([pattern]))
    return False


def located(path: Path, origins: Sequence[Origin]) -> Path:
    """Where a file lies: at `path`, in an unpacked archive or in the data folder. Else `path`."""
    if _exists(path):
        return path
    for root in _unpacked(origins) if path.name not in (each.name for each in origins) else ():
        # Only the end of a path says where in the archive it leads. The longest end counts.
        for start in range(1, len(path.parts)):
            end = Path(*path.parts[start:])
            folders = set() if ".." in end.parts else {p.parent for p in root.rglob(str(end))}
            if len(folders) > 1:
                raise ValueError(f"url: {root} has {end} in several folders. Name one in its path")
            if folders:
                return folders.pop() / path.name
    # The folder is shared by all cards, so a pattern could match the files of another.
    kept = data_folder() / path.name
    return kept if kept.exists() else path


def _unpacked(origins: Iterable[Origin]) -> list[Path]:
    return [each.unpacked for each in origins if each.unpacked and each.unpacked.is_dir()]


def missing(paths: Iterable[Path], origins: Sequence[Origin]) -> Iterator[MissingFile]:
    """How to get each of these `located` paths that does not exist."""
    folder, needed = data_folder(), dict[Origin, list[str]]()
    archives = [each for each in origins if is_archive(each.name) and not _unpacked([each])]
    for name in dict.fromkeys(path.name for path in paths if not _exists(path)):
        sources = [each for each in origins if each.name == name] or archives
        for origin in sources:
            needed.setdefault(origin, []).append(name)
        if not sources:
            places = " or ".join(map(str, [*_unpacked(origins), folder]))
            yield MissingFile(advice=f"{name} is not in {places}, and `url` has no address for it")
    manual: dict[tuple[str, str], list[str]] = {}
    for origin, names in needed.items():
        if origin.checksum:
            advice = f"`mnobench data fetch` or a run downloads it from {origin.url}"
            yield MissingFile(advice=_lacking(names, advice), fetch=partial(_fetch, origin))
        else:
            step = f"unpack {origin.name}" if is_archive(origin.name) else "copy it"
            manual.setdefault((step, origin.url), []).extend(names)
    for (step, url), names in manual.items():
        advice = f"With no known checksum, nothing is downloaded: {step} there from {url}"
        yield MissingFile(advice=_lacking(names, advice))


def _lacking(names: Sequence[str], advice: str) -> str:
    return f"{data_folder()} (MNOBENCH_DATA) lacks {' and '.join(names)}. {advice}"


def _fetch(origin: Origin) -> None:
    from mnobench_files.remote.download import fetch  # pooch is slow to import

    fetch(origin)


def unchecked(paths: Iterable[Path], origins: Sequence[Origin]) -> list[str]:
    """The names of those paths that came from no checked archive."""
    roots = _unpacked(origins)
    return list(dict.fromkeys(p.name for p in paths if not any(map(p.is_relative_to, roots))))
