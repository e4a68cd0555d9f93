"""The settings of the family `file`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field as Pattern

from mnobench.api import Count, added
from mnobench_files.finite import FiniteFamily
from mnobench_files.gathering.names import ROLES
from mnobench_files.layouts.mapping import ExternalPoints, Field, Grid, Key, Slices, Strides
from mnobench_files.readers.sheets import Decimal
from mnobench_files.splitting.draws import Unit


@dataclass(frozen=True, kw_only=True)
class FileSettings(FiniteFamily):
    """What a card says about its files: where they are, and which arrays are alpha, u and y."""

    path: tuple[Path, ...] = field(default=(), metadata={"usually_required": True})
    """A file, a list of files, or a pattern with `*`. By default, the `path` of y."""
    u: tuple[Field, ...] = ()
    """The input. By default, the first frames of y. Several arrays are stacked as channels."""
    y: tuple[Field, ...] = ()
    """The target. Axes are operator, sample, t, x, y, z, point, row, channel or _."""
    alpha: tuple[Field, ...] | None = None
    """The operator's parameters: an array, attrs/NAME for an attribute, or name/WORD for the number
    that follows a word in the name of the file or of a folder."""
    frames_by: Annotated[str, Pattern(pattern=r"^name(/[A-Za-z]+)?$")] | None = added(None)
    """Says that each file is a frame: `name/step` if the number after `step` counts them, or `name`
    to find that number. It is needed only where the files leave this open."""
    alpha_by_file: dict[str, float | tuple[float, ...]] = field(default_factory=dict)
    """Instead of `alpha`: the values of alpha for each file name or pattern with `*`."""
    grid: Grid = Grid()
    """For each axis, the `key` of its nodes or their `extent`, and whether it is `periodic`."""
    stride: Strides = field(default_factory=dict)
    """Take every n-th entry of an axis, as in {x: 4}."""
    slice: Slices = field(default_factory=dict)
    """Take the entries from a start up to a stop, as in {t: [0, 21]}, before any stride."""
    input_frames: Count | None = None
    """How many frames of a trajectory are the input; by default 1."""
    score_inputs: bool = False
    """Keep the input frames among the targets, as some papers do. It lowers errors."""
    split: Unit | None = None
    """Whether to split by operator or by function. By default by operator, if the test can have
    operators that training lacks."""
    group: Key | None = added(None)
    """The key whose equal values mark samples that belong together, such as the windows of one
    trajectory. A group stays in one split, and counts as one draw."""
    decimal: Decimal | None = added(None)
    """The decimal mark of CSV files, where their numbers leave it open."""
    encoding: str | None = added(None)
    """The text encoding of CSV files that are not UTF-8, such as cp1252 or utf-16."""
    missing: Literal["refuse", "drop"] = added("refuse")
    """What to do with a sample that has NaN or infinity, as a failed run does."""
    minimum: Key | None = added(None)
    """The key of the number that the metric `scaled_l1` subtracts from targets, as CNO does."""

    def __post_init__(self) -> None:
        for role in ROLES if self.y else ():
            object.__setattr__(self, role, getattr(self, role) or getattr(self.y[0], role))
        if not (self.path or self.url):
            raise ValueError('the key "path" is required, here or in `y`')
        super().__post_init__()
        if self.alpha is not None and self.alpha_by_file:
            raise ValueError("alpha and alpha_by_file exclude each other")
        if self.frames_by and not any("t" in array.axes.split() for array in self.y):
            raise ValueError('frames_by: the frames need a name, "t", among the `axes` of y')

    @property
    def _arrays(self) -> tuple[Field, ...]:
        return (*self.u, *self.y, *(self.alpha or ()))

    def _words_in_names(self) -> list[str]:
        keys = (*(array.key for array in self._arrays), self.group or "")
        return [key.removeprefix("name/") for key in keys if key.startswith("name/")]

    def _move(self, place: Callable[[Path], Path]) -> None:
        def outside(points: Any) -> Any:
            if isinstance(points, ExternalPoints):
                return replace(points, path=tuple(map(place, points.path)))
            return tuple(map(outside, points)) if isinstance(points, tuple) else points

        def moved(array: Field) -> Field:
            paths: Any = {role: tuple(map(place, getattr(array, role))) for role in ROLES}
            return replace(array, points=outside(array.points), **paths)

        super()._move(place)
        for name in ("u", "y", "alpha"):
            if arrays := getattr(self, name):
                object.__setattr__(self, name, tuple(map(moved, arrays)))

    def _patterns(self) -> Iterator[Path]:
        yield from super()._patterns()
        for array in self._arrays:
            yield from (*array.path, *array.test_path, *array.ood_path)
            external = (each for each in array.listed_points if isinstance(each, ExternalPoints))
            yield from (path for each in external for path in each.path)
