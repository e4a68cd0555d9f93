"""Reads the saved model that `start_from` names, and checks that a parent suits a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mnobench.api import Problem, Space
from mnobench.errors import InputError
from mnobench.storage.models import decode_model, reading_model, weights_digest

_TRAITS: dict[str, Callable[[Problem], object]] = {
    "parameters on a logarithmic scale": lambda p: [
        place for place, bounds in enumerate(p.alpha.ranges) if bounds.log
    ],
    "rollout": lambda p: p.rollout and f"history {p.rollout.history}, target {p.rollout.target}",
    "frames of forcing": lambda p: p.rollout and p.rollout.forcing_frames,
    "use of examples": lambda p: bool(p.context),
    "vocabulary": lambda p: p.vocabulary,
}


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
    # For rollouts, v is not compared: horizons may differ, and u already has the shape of a frame.
    for name in ("alpha", "u") if parent.rollout and child.rollout else ("alpha", "u", "v"):
        theirs, ours = getattr(parent, name), getattr(child, name)
        if _shape(theirs) != _shape(ours):
            raise InputError(
                f"the parent does not fit: its {name} is {theirs.describe()}, but this data "
                f"set's is {ours.describe()}"
            )
    for what, read in _TRAITS.items():
        if read(parent) != read(child):
            raise InputError(
                f"the parent differs in its {what}: {read(parent)} for the parent, and "
                f"{read(child)} for this data set"
            )


def _shape(space: Space) -> tuple[object, ...]:
    grid = space.grid or (None if space.points is None else space.size,)
    return space.channels, grid, [axis.periodic for axis in space.axes]
