"""Guesses u and y among arrays that no preset knows, in one file or in several side by side."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mnobench_files.gathering.matching import is_label_column
from mnobench_files.inspecting.folders import Kind
from mnobench_files.inspecting.parameters import chosen
from mnobench_files.inspecting.suggestion import Settings, Suggestion
from mnobench_files.inspecting.words import TRAIN, Role, is_set_aside, role_of, without_split
from mnobench_files.readers.containers import Container
from mnobench_files.readers.errors import listed, printable

# Short names tell an input from a target only together.
_PAIRS = (("u", "v"), ("u", "y"), ("a", "u"), ("f", "u"), ("x", "y"), ("u0", "u"))
_DIMENSIONS = {
    "t": "t time times",
    "x": "x lon longitude",
    "y": "y lat latitude",
    "z": "z depth level lev height",
    "sample": "sample samples member run case realization batch trajectory",
    "channel": "channel channels component",
}
_MANY = 20  # files, from which on a square array is taken for one sample


@dataclass(frozen=True)
class Candidate:
    """An array of the first file of a kind."""

    kind: Kind
    file: Container
    key: str
    alone: bool
    """Whether the file has no other, so that the file's name describes it."""

    @property
    def name(self) -> str:
        return self.kind.name if self.alone and self.key == "data" else self.key.rpartition("/")[2]

    @property
    def role(self) -> Role | None:
        return role_of(self.key) or (self.kind.role if self.alone else None)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.file[self.key].shape

    @property
    def sizes(self) -> list[int]:
        return [size for size in self.shape if size > 1]

    @property
    def is_stack(self) -> bool:
        """Whether it must hold all samples, since its file is the only one."""
        return not self.kind.paths[1:]


def candidates(kind: Kind, file: Container) -> list[Candidate]:
    """The fields of a file, the largest first. Those of a table are its one matrix."""
    if kind.is_mesh:  # it is one sample, so no axis of its arrays counts samples
        return []
    nodes = {name for array in file.arrays.values() for name in array.dimensions}
    # Numbered groups are represented by their stack, such as `*/p`.
    keys = [k for k in file.data_keys if k not in nodes and not re.match(r"(data/)?\d+/", k)]
    if kind.is_table:
        keys = ["data"] * ("data" in keys and not any(map(is_label_column, file.arrays)))
    keys = [key for key in keys if not is_set_aside(key)] or keys
    keys.sort(key=lambda key: -math.prod(file[key].shape))
    found = [Candidate(kind, file, key, not keys[1:]) for key in keys]
    return [
        each
        for each in found
        if len(each.sizes) > 1
        or (each.alone and each.role == "alpha")
        or not (each.is_stack or _axis_named(each.key) or kind.is_table)
    ]


def suggest(main: Kind, own: Sequence[Candidate], beside: Sequence[Candidate]) -> Suggestion:
    """`own` are the fields of `main`, the card's `path`, and `beside` those of other files."""
    every = [*own, *beside]
    points = [each for each in every if each.role == "points" and len(each.sizes) == 2]
    rows = {each.sizes[0] for each in own if each not in points}
    fields = [
        each
        for each in every
        if each not in points and (each in own or not each.is_stack or each.sizes[0] in rows)
    ]
    if (roles := _roles(fields)) is None:
        return _which(fields, main)
    settings = {role: _field(each, main, role) for role, each in roles.items()}
    y = roles["y"]
    nodes = [each for each in points if y.sizes[-1] == max(each.sizes) and min(each.sizes) <= 3]
    if len(nodes) == 1 and settings["y"]["axes"] == "sample x":
        outside = {"path": nodes[0].kind.place["path"], "key": nodes[0].key}
        where = nodes[0].key if nodes[0] in own else outside
        settings["y"] |= {"axes": "sample point", "points": where}
    for role, each in roles.items():
        if "?" in settings[role]["axes"]:
            hint = 'If each file is one sample, no axis is "sample". ' * (not each.is_stack)
            shown = f"{printable(each.key)} {list(each.shape)}"
            return Suggestion(settings, f"{hint}What does each axis of {shown} run over?")
    return Suggestion(settings) if "alpha" in roles else Suggestion(settings) | _by_sample(y)


def _which(fields: Sequence[Candidate], main: Kind) -> Suggestion:
    """Asks for u and y, with the axes filled in if they are the same whatever the answer."""
    forms = {" ".join(_axes(each)) for each in fields}
    blank = {"key": "KEY", "axes": forms.pop() if len(forms) == 1 else "?"}
    names = [each.key for each in fields]
    if any(each.kind != main for each in fields):
        keys = {*names}
        blank |= {"key": keys.pop() if len(keys) == 1 else "KEY", "path": "FILE"}
        names = [str(each.kind.pattern) if each.alone else each.key for each in fields]
    question = f"Of {listed(names, 8)}, which is the input u, and which the target y?"
    if len(names) == 1:
        question = f"Is {listed(names, 1)} the input or the target, and which file has the other?"
    question = question if names else "Which array is the input u, and which the target y?"
    return Suggestion({"u": blank, "y": dict(blank)}, question)


def _roles(fields: Sequence[Candidate]) -> dict[str, Candidate] | None:
    """What each field is, if the names leave no doubt about any."""
    if len(fields) == 1 and (len(fields[0].sizes) > 2 or "?" in _axes(fields[0])):
        return {"y": fields[0]}
    roles = {str(each.role): each for each in fields}
    if len(roles) == len(fields) > 1 and "y" in roles and roles.keys() <= {"alpha", "u", "y"}:
        return dict(sorted(roles.items()))
    names = {without_split(each.name): each for each in fields}
    # In the file of one run, u and v are more often the components of a velocity.
    pairs = _PAIRS if all(each.is_stack for each in fields) else _PAIRS[1:]
    found = [{"u": names[u], "y": names[y]} for u, y in pairs if {u, y} == names.keys()]
    return found[0] if found and len(fields) == 2 else None


def _field(each: Candidate, main: Kind, role: str) -> Settings:
    axes = _axes(each)
    if role == "alpha" and len(each.shape) <= 2:
        axes = ["sample", "channel"][: len(each.shape)] if each.is_stack else ["channel"]
    field = {"key": each.key, "axes": " ".join(axes)}
    return field | _test_key(each, each.key) | (each.kind.place if each.kind != main else {})


def _test_key(each: Candidate, key: str) -> Settings:
    test = TRAIN.sub("test", key)
    there = test != key and test in (each.kind.test.open() if each.kind.test else each.file)
    return {"test_key": test} if there else {}


def _by_sample(y: Candidate) -> Suggestion:
    """The parameters among the vectors that have a value for each sample."""
    if not y.is_stack or y.alone:
        return Suggestion({})
    vectors = {
        key: y.file.values(key).ravel()
        for key in y.file.data_keys
        if math.prod(shape := y.file[key].shape) == max(shape) == y.sizes[0]
        if not (_axis_named(key) or is_set_aside(key))
    }
    keys, found = chosen(vectors, [y.key], y.file.path.name)
    alpha = [{"key": key, "axes": "sample"} | _test_key(y, key) for key in keys]
    return Suggestion({"alpha": alpha} if alpha else {}) | found


def _axis_named(name: str) -> str | None:
    name = name.rpartition("/")[2]
    name = name if name == "T" else name.lower()
    return next((axis for axis, names in _DIMENSIONS.items() if name in names.split()), None)


def named_axes(file: Container, key: str) -> list[str]:
    """By the file's dimensions, or its vectors of that length. "?" where neither tells."""
    array = file[key]
    axes = [_axis_named(name) or "?" for name in array.dimensions] or ["?"] * len(array.shape)
    vectors = [
        (axis, max(shape))
        for other in file.data_keys
        if math.prod(shape := file[other].shape) == max(shape) and (axis := _axis_named(other))
    ]
    for place, size in enumerate(array.shape):
        fitting = {axis for axis, length in vectors if length == size} - {*axes}
        if axes[place] == "?" and len(fitting) == 1 and array.shape.count(size) == 1:
            axes[place] = fitting.pop()
    return ["_" if size == 1 else axis for axis, size in zip(axes, array.shape, strict=True)]


def _axes(each: Candidate) -> list[str]:
    axes, sizes = named_axes(each.file, each.key), each.sizes
    usual: list[str] = []
    if each.is_stack and len(sizes) == 2 and "t" not in axes and axes[0] not in [*"xyz"]:
        columns = each.file[each.key].channels
        named = each.kind.is_table and not all(name.isdigit() for name in columns)
        usual = ["sample", "x" if sizes[1] > 4 and not named else "channel"]
    elif not each.is_stack and len(sizes) == 1:
        usual = ["x" if sizes[0] > 4 else "channel"]
    elif len(each.kind.paths) >= _MANY and len({*sizes}) == 1 and len(sizes) <= 3:
        usual = [*"xyz"[: len(sizes)]]
    elif axes.count("?") == 1 and axes[0] == "?":
        usual = ["sample"]
    rest = (axis for axis in usual if axis not in axes)
    return [next(rest, "?") if axis == "?" else axis for axis in axes]
