"""Reads the saved model that `start_from` names, and checks that a parent suits a problem."""

from dataclasses import dataclass
from pathlib import Path

from mnobench.api import Problem, Space
from mnobench.errors import InputError
from mnobench.storage.models import decode_model, reading_model, weights_digest
from mnobench.tasks.base import tasks_of


@dataclass(frozen=True, kw_only=True)
class SavedParent:
    name: str
    weights: bytes
    architecture: str
    problem: Problem
    id: str

    @classmethod
    def read(cls, path: Path) -> "SavedParent":
        with reading_model(f"{path}: ", "a saved model, or DATASET/MODEL of a cell in this run"):
            header, problem, _ = decode_model(weights := path.read_bytes())
            name, id = str(header["architecture"]), weights_digest(weights)
        return cls(name=path.name, weights=weights, architecture=name, problem=problem, id=id)


def require_fit(parent: Problem, child: Problem) -> None:
    """Raise `InputError` unless a model's weights mean the same on both problems."""
    any_length = all(any(task.any_length for task in tasks_of(p)) for p in (parent, child))
    for name in ("alpha", "u") if any_length else ("alpha", "u", "v"):
        theirs, ours = getattr(parent, name), getattr(child, name)
        if _shape(theirs) != _shape(ours):
            raise InputError(
                f"the parent does not fit: its {name} is {theirs.describe()}, but this data "
                f"set's is {ours.describe()}"
            )
    old, new = _traits(parent), _traits(child)
    for what in old | new:
        if old.get(what) != new.get(what):
            raise InputError(
                f"the parent differs in its {what}: {old.get(what)} for the parent, and "
                f"{new.get(what)} for this data set"
            )


def _traits(problem: Problem) -> dict[str, object]:
    logarithmic = [place for place, bounds in enumerate(problem.alpha.ranges) if bounds.log]
    found = {what: value for task in tasks_of(problem) for what, value in task.traits().items()}
    return {
        "parameters on a logarithmic scale": logarithmic,
        **found,
        "vocabulary": problem.vocabulary,
    }


def _shape(space: Space) -> tuple[object, ...]:
    grid = space.grid or (None if space.points is None else space.size,)
    return space.channels, grid, [axis.periodic for axis in space.axes]
