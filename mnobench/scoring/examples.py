"""The examples stage: pictures of a typical and of the worst test operator, to keep in a record."""

from contextlib import suppress
from typing import Any, Literal

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Band, Family, Samples, Space, relative_error
from mnobench.data.dataset import Dataset
from mnobench.data.pictures import Section, varying_axes
from mnobench.errors import InputError
from mnobench.scoring.answers import Answers
from mnobench.scoring.fitted import Fitted
from mnobench.storage.records import Example, Packed

LINE_POINTS = 128
GRID_NODES = 32
SCATTERED_POINTS = 256
MESH_NODES = 600
_NAMED_PARAMETERS = 8


def find_examples(answers: Answers, dataset: Dataset, band: Band | None = None) -> list[Example]:
    """The test operators with the median and the largest relative L2 error, if they can be drawn.

    The test split is read twice, so that only one block of it is in memory at a time.
    """
    test, problem = dataset.split("test"), dataset.problem
    if not problem.v.axes and problem.v.channels == 1:
        return []
    fitted, pairs = answers.fitted, answers.on(test)
    errors = torch.cat([relative_error(prediction, piece.y).mean(1) for prediction, piece in pairs])
    order = errors.argsort(stable=True).tolist()
    rows: dict[Literal["typical", "worst"], int] = {
        "typical": order[(len(order) - 1) // 2],
        "worst": order[-1],
    }
    found, start = {}, 0
    for block in test.blocks():
        for kind, row in rows.items():
            if start <= row < start + len(block):
                chosen = block[row - start : row - start + 1]
                family = dataset.spec.family.component
                if picture := _picture(fitted, chosen, problem.v, family, band):
                    alpha = _parameters(chosen.inputs.alpha[0], problem.alpha)
                    error = errors[row].item()
                    found[kind] = Example(kind=kind, row=row, rel_l2=error, alpha=alpha, **picture)
        start += len(block)
        if start > max(rows.values()):
            break
    return [found[kind] for kind in rows if kind in found]


def _parameters(alpha: Tensor, space: Space) -> dict[str, float]:
    if space.axes or not 0 < len(space.given_names) == alpha.numel() <= _NAMED_PARAMETERS:
        return {}
    values = alpha.flatten().tolist()
    return {name: float(f"{v:.4g}") for name, v in zip(space.names, values, strict=True)}


def _reach(band: Band | None, row: Samples, prediction: Tensor) -> list[Tensor]:
    """The band's half-width [A, U, Q, C], if it has one here.

    With folds, the one model that has not seen this sample stands in for all.
    """
    if band is not None:
        with suppress(InputError):  # the test has a grid of its own
            centres = prediction.expand(len(band.folds), *prediction.shape)
            reach = band.around(row.inputs, centres if band.folds else prediction)[1] - prediction
            return [reach] if reach.isfinite().all() else []
    return []


def _picture(
    fitted: Fitted, row: Samples, space: Space, family: Family, band: Band | None
) -> dict[str, Any] | None:
    """The operator's function with the median error, in the channel where its error is largest."""
    prediction, row = next(fitted.predictions(row))
    errors = relative_error(prediction, row.y)[0]
    function = int(errors.argsort(stable=True)[(len(errors) - 1) // 2])
    columns = (row.y, prediction - row.y, *_reach(band, row, prediction))
    values = torch.stack([column[0, function] for column in columns], -1)  # [Q, C, 2 or 3]
    if not space.axes:
        return _packed(_thinned(Section.of_vector(values[0])))
    channel = int(vector_norm(values[..., 1], dim=0).argmax())
    name = space.given_names[channel] if space.given_names else str(channel)
    points = row.inputs.x[0, 0 if row.inputs.shared else function].double()
    varying, placed = varying_axes(points), space.at(points)
    in_space = [axis for axis in varying if space.axes[axis].name != "t"]
    if not varying or (len(in_space) > 2 and placed.grid is None):
        return None
    section = Section.of(placed, values[:, channel])
    small_mesh = not space.grid and len(varying) == 2 and len(points) <= MESH_NODES
    if small_mesh and (triangles := family.mesh_triangles(points)) is not None:
        picture = _packed(section) | {"triangles": triangles.tolist()}
    else:
        picture = _packed(_thinned(section)) | {"at": section.at}
    return picture | {"channel": name if space.channels > 1 or space.given_names else None}


def _thinned(section: Section) -> Section:
    return section.thinned(line=LINE_POINTS, grid=GRID_NODES, scattered=SCATTERED_POINTS)


def _packed(section: Section) -> dict[str, Any]:
    """The fields of an `Example`, from a section of the target, the error and any reach."""
    bits: Literal[8, 16] = 16 if len(section.axes) == 1 else 8  # 8 bits suffice only for colours
    columns = (Packed.of(column.tolist(), bits) for column in section.values.T)
    return {
        "axes": section.axes,
        "grid": section.nodes is not None,
        "points": [Packed.of(axis, 16) for axis in section.coordinates],
    } | dict(zip(("truth", "error", "reach"), columns, strict=False))
