"""Links each cell whose model has `start_from` to its parent."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from mnobench.identity.digests import digest
from mnobench.registry import fold, suggest
from mnobench.suite.cell import Cell
from mnobench.suite.validation import Place, brief
from mnobench.transfer.parents import SavedParent, require_fit

MAX_ANCESTORS = 32


def with_parents(cells: list[Cell], starts: dict[int, tuple[Any, Place]]) -> list[Cell]:
    """The cells, each with its parent: a saved model, or the named cell with the same seed.

    `starts` holds each value of `start_from`, and where it was written, by the cell's position.
    """
    if not starts:
        return cells
    labels = [f"{cell.dataset.label}/{cell.model.label}" for cell in cells]
    named = {(fold(label), c.seed): c.position for label, c in zip(labels, cells, strict=True)}
    read = cache(SavedParent.read)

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
        parent: Cell | SavedParent
        if (found := named.get((fold(str(wanted)), cell.seed))) is None:
            path = place.path(wanted)
            if not os.path.exists(path):  # noqa: PTH110 (this accepts any text)
                hint = suggest(str(wanted), sorted({*labels} - {labels[position]}))
                raise place.error(
                    f"{path} does not exist, and no cell has that name. Expected a saved model, "
                    f"or DATASET/MODEL of a cell in this run.{hint}"
                )
            with place.blamed():
                parent = read(path)
            name, problem, origin = parent.architecture, parent.problem, parent.id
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
            require_fit(problem, own)
        cells[position] = replace(cell, parent=parent, model=replace(cell.model, origin=origin))
        del starts[position]
        return cells[position]

    return [settle(position, ()) for position in range(len(cells))]
