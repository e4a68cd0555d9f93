"""The examples stage: pictures of a typical and of the worst test operator, to keep in a record."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Family, Samples, Space
from mnobench.data.dataset import Dataset
from mnobench.scoring.fitted import Fitted
from mnobench.storage.records import Example, Packed

LINE_POINTS = 128
GRID_NODES = 32
SCATTERED_POINTS = 256
MESH_NODES = 600
_NAMED_PARAMETERS = 4


def find_examples(fitted: Fitted, dataset: Dataset) -> list[Example]:
    """The test operators with the median and the largest relative L2 error, if they can be drawn.

    The test split is read twice, so that only one block of it is in memory at a time.
    """
    test, problem = dataset.split("test"), dataset.problem
    if not problem.v.axes and problem.v.channels == 1:
        return []
    errors = torch.cat(
        [_errors(*pair).mean(1) for b in test.blocks() for pair in fitted.predictions(b)]
    )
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
                if picture := _picture(fitted, chosen, problem.v, dataset.spec.family.component):
                    alpha = _parameters(chosen.inputs.alpha[0], problem.alpha)
                    error = errors[row].item()
                    found[kind] = Example(kind=kind, row=row, rel_l2=error, alpha=alpha, **picture)
        start += len(block)
        if start > max(rows.values()):
            break
    return [found[kind] for kind in rows if kind in found]


def _errors(prediction: Tensor, samples: Samples) -> Tensor:
    """[A, U] relative L2 errors. A zero target counts 0 if it is met exactly, and 1 otherwise."""
    error, size = (vector_norm(v, dim=(2, 3)) for v in (prediction - samples.y, samples.y))
    return torch.where(size > 0, error / size, (error > 0).double())


def _parameters(alpha: Tensor, space: Space) -> dict[str, float]:
    if space.axes or not 0 < len(space.ranges) == alpha.numel() <= _NAMED_PARAMETERS:
        return {}
    values = alpha.flatten().tolist()
    return {r.name: float(f"{v:.4g}") for r, v in zip(space.ranges, values, strict=True)}


def _picture(fitted: Fitted, row: Samples, space: Space, family: Family) -> dict[str, Any] | None:
    """The operator's function with the median error, in the channel where its error is largest."""
    prediction, row = next(fitted.predictions(row))
    errors = _errors(prediction, row)[0]
    function = int(errors.argsort(stable=True)[(len(errors) - 1) // 2])
    truth = row.y[0, function]
    values = torch.stack([truth, prediction[0, function] - truth], -1)  # [Q, C, 2]
    if not space.axes:
        channels = torch.arange(space.channels).double()
        return _thinned(["channel"], channels[:, None], values[0])
    channel = int(vector_norm(values[..., 1], dim=0).argmax())
    name = space.ranges[channel].name if space.ranges else str(channel)
    points = row.inputs.x[0, 0 if row.inputs.shared else function].double()
    picture = _on_mesh(space, points, values[:, channel], family)
    picture = picture or _sliced(space.at(points), values[:, channel])
    return picture and picture | {"channel": name if space.channels > 1 else None}


def _on_mesh(space: Space, points: Tensor, values: Tensor, family: Family) -> dict[str, Any] | None:
    """A picture of a whole mesh, if it is small and two-dimensional."""
    varying = [i for i, column in enumerate(points.T) if column.min() < column.max()]
    if space.grid or len(varying) != 2 or len(points) > MESH_NODES:
        return None
    if (triangles := family.mesh_triangles(points)) is None:
        return None
    return {
        "axes": [space.axes[i].name for i in varying],
        "grid": False,
        "points": [Packed.of(points[:, i].tolist(), 16) for i in varying],
        "truth": Packed.of(values[:, 0].tolist(), 8),
        "error": Packed.of(values[:, 1].tolist(), 8),
        "triangles": triangles.tolist(),
    }


def _sliced(space: Space, values: Tensor) -> dict[str, Any] | None:
    """Fixes coordinates until at most two vary: time at its end, and other axes at their middle."""
    assert space.points is not None
    points, names = space.points, [axis.name for axis in space.axes]
    varying = [i for i, column in enumerate(points.T) if len(column.unique()) > 1]
    if not varying or (len(varying) > 2 and space.grid is None):
        return None
    while len(varying) > 2:
        axis = next((i for i in varying if names[i] == "t"), varying[-1])
        nodes = points[:, axis].unique()
        kept = points[:, axis] == nodes[-1 if names[axis] == "t" else len(nodes) // 2]
        points, values = points[kept], values[kept]
        varying.remove(axis)
    fixed = (i for i in range(len(names)) if i not in varying)
    at = {names[i]: float(f"{points[0, i].item():.4g}") for i in fixed}
    return _thinned([names[i] for i in varying], points[:, varying], values) | {"at": at}


def _thinned(names: list[str], points: Tensor, values: Tensor) -> dict[str, Any]:
    """A picture with a limited number of points, from points [Q, 1 or 2] and values [Q, 2].

    The two columns of `values` are the target and the error.
    """
    for axis in reversed(range(len(names))):
        order = points[:, axis].argsort(stable=True)
        points, values = points[order], values[order]
    nodes = [column.unique() for column in points.T]
    grid = len(names) == 2 and len(nodes[0]) * len(nodes[1]) == len(points)
    grid = grid and torch.equal(torch.cartesian_prod(*nodes), points)
    if grid:
        first, second = (_evenly(len(axis), GRID_NODES) for axis in nodes)
        values = values.view(len(nodes[0]), len(nodes[1]), 2)[first][:, second].flatten(0, 1)
        coordinates = [nodes[0][first], nodes[1][second]]
    else:
        kept = _evenly(len(points), LINE_POINTS if len(names) == 1 else SCATTERED_POINTS)
        coordinates, values = list(points[kept].T), values[kept]
    bits: Literal[8, 16] = 16 if len(names) == 1 else 8  # 8 bits suffice only for colours
    return {
        "axes": names,
        "grid": grid,
        "points": [Packed.of(axis.tolist(), 16) for axis in coordinates],
        "truth": Packed.of(values[:, 0].tolist(), bits),
        "error": Packed.of(values[:, 1].tolist(), bits),
    }


def _evenly(count: int, most: int) -> Tensor:
    """At most `most` evenly spaced indices below `count`, including the first and the last."""
    return torch.linspace(0, count - 1, min(count, most), dtype=torch.float64).round().long()
