"""Links each cell whose model has `start_from` to its parent, if that parent suits it."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from mnobench.api import Problem, Space
from mnobench.errors import InputError
from mnobench.identity.digests import digest
from mnobench.registry import fold, suggest
from mnobench.storage.models import decode_model, reading_model, weights_digest
from mnobench.suite.cell import Cell
from mnobench.suite.validation import Place, brief
from mnobench.tasks.base import tasks_of
from mnobench.transfer.inheritance import Inheritance

MAX_ANCESTORS = 32


def with_parents(cells: list[Cell], starts: dict[int, tuple[Any, Place]]) -> list[Cell]:
    """The cells, each with its parent: a saved model, or the named cell with the same seed.

    `starts` holds each value of `start_from`, and where it was written, by the cell's position.
    """
    if not starts:
        return cells
    labels = [cell.name for cell in cells]
    named = {(fold(label), c.seed): c.position for label, c in zip(labels, cells, strict=True)}
    read = cache(_read)

    def settle(position: int, below: tuple[int, ...]) -> Cell:
        if position not in starts:
            return cells[position]
        cell, (wanted, place) = cells[position], starts[position]
        if position in below or len(below) > MAX_ANCESTORS:
            raise place.error(
                f"models start from each other in a cycle, or in a chain of over {MAX_ANCESTORS}"
            )
        if not isinstance(wanted, str | Path):
            raise place.error(f"expected a file or DATASET/MODEL, got {brief(wanted)}")
        parent: Cell | Inheritance
        if (found := named.get((fold(str(wanted)), cell.seed))) is None:
            path = place.path(wanted)
            if not os.path.exists(path):  # noqa: PTH110 (this accepts any text)
                hint = suggest(str(wanted), sorted({*labels} - {labels[position]}))
                raise place.error(
                    f"{path} does not exist, and no cell has that name. Expected a saved model, "
                    f"or DATASET/MODEL of a cell in this run.{hint}"
                )
            with place.blamed():
                parent, name, problem, origin = read(path)
        else:
            parent = settle(found, (*below, position))
            name, problem = parent.model.part.name, parent.dataset.problem
            origin = digest(parent.model.id, parent.dataset.id(()))
        if name != cell.model.part.name:
            raise place.error(
                f'the parent is a "{name}", but this model is a "{cell.model.part.name}"'
            )
        own = cell.dataset.problem
        if cell.dataset.card.n_x == problem.v.size and len(own.v.axes) == len(problem.v.axes):
            own = replace(own, v=own.v.at(problem.v.points))  # a file has only the trained nodes
        with place.blamed(), Place(f'on "{cell.dataset.label}"').blamed():
            _require_fit(problem, own)
        cells[position] = replace(cell, parent=parent, model=replace(cell.model, origin=origin))
        del starts[position]
        return cells[position]

    return [settle(position, ()) for position in range(len(cells))]


def _read(path: Path) -> tuple[Inheritance, str, Problem, str]:
    """A saved model, with the name of its architecture, its problem and its id."""
    with reading_model(f"{path}: ", "a saved model, or DATASET/MODEL of a cell in this run"):
        header, problem, _ = decode_model(weights := path.read_bytes())
        name = str(header["architecture"])
    return Inheritance(path.name, weights), name, problem, weights_digest(weights)


def _require_fit(parent: Problem, child: Problem) -> None:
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
