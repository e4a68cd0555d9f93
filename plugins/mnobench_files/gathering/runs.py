"""Groups the files that are frames into runs, by the numbers in their paths."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mnobench import InputError
from mnobench_files.gathering.names import Number, bare, varying
from mnobench_files.layouts.mapping import QuestionError

BY_NAME = "name"
# A capital T is more often a temperature.
_TIME = re.compile(r"t|(?i:ts|(time)?step|time|frame|it(er(ation)?)?|cycle|snap(shot)?)")
_RUN = re.compile(r"(?i)run|case|sample|seed")


@dataclass(frozen=True)
class Run:
    """The files of one simulation, in the order of time. Or any file that stands alone."""

    paths: tuple[Path, ...]
    name: str
    """The first path without its ending, and without the number of its frame."""
    numbers: tuple[float, ...] = ()
    """The number in each frame's name."""

    @classmethod
    def alone(cls, path: Path) -> "Run":
        return cls((path,), bare(path))


def is_time_word(word: str) -> bool:
    return bool(_TIME.fullmatch(word))


def as_runs(paths: Sequence[Path], frames_by: str) -> list[Run]:
    """Files belong to one run if their paths differ only in the number of the frame."""
    if not paths[1:]:
        return [Run.alone(paths[0])]
    names, word = list(map(bare, paths)), frames_by.partition("/")[2]
    frames = defaultdict[str, dict[float, Path]](dict)
    for path, name, numbers in zip(paths, names, varying(names), strict=True):
        counters = [n for n in numbers if n.word == word] if word else _counters(name, numbers)
        if not counters:
            after = f' after "{word}"' * bool(word)
            raise InputError(f"{path}: expected the number of its frame in its name{after}")
        for counter in reversed(counters):
            name = name[: counter.start] + name[counter.stop :]
        if (twin := frames[name].setdefault(counters[-1].value, path)) != path:
            raise QuestionError(path, _which(f"it would be the same frame as {twin.name}", numbers))
    return [
        Run(tuple(own[number] for number in sorted(own)), name, tuple(sorted(own)))
        for name, own in frames.items()
    ]


def _counters(name: str, numbers: list[Number]) -> list[Number]:
    """Those of the numbers that differ between the paths which count a file's frame."""
    if not numbers[1:]:
        return numbers
    last, timed = numbers[-1], [n for n in numbers if is_time_word(n.word)]
    beside = [n for n in numbers if "/" not in name[n.stop : last.start]]
    # As in 0.5/run3.vtu, the folders may be the times.
    swapped = _RUN.fullmatch(last.word) and not all(n.word for n in numbers)
    if not (timed or swapped or (last.word and beside[1:])):
        return [last]
    if last in timed or (timed and last.word and {*timed} <= {*beside}):
        return [n for n in timed if n in beside]
    raise QuestionError(name, _which("several numbers differ between the files", numbers))


def _which(cause: str, numbers: list[Number]) -> str:
    words = " or ".join(dict.fromkeys(f"name/{n.word}" for n in numbers if n.word)) or "name/WORD"
    return f"{cause}. Which counts the frames? Give `frames_by` as {words}"
