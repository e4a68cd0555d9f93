"""Plots a few inputs and targets of a data set, for `mnobench data inspect --plot`."""

import io
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Space
from mnobench.atomic import write_atomically
from mnobench.data.dataset import Dataset
from mnobench.errors import InputError
from mnobench.registry import Registry
from mnobench.suite.document import read_yaml
from mnobench.suite.exam import plan_exam
from mnobench.suite.plan import make_plan

_SAMPLES, _CHANNELS, _POINTS = 3, 3, 20_000
_ENDINGS = (".png", ".svg", ".pdf")


def draw_samples(source: Path | dict[str, Any], picture: Path) -> None:
    """Saves a picture of `source`, which is a card, or a suite whose first data set is drawn."""
    if picture.suffix.lower() not in _ENDINGS:
        raise InputError(f"{picture}: expected a name that ends in {', '.join(_ENDINGS)}")
    if not find_spec("matplotlib"):
        raise InputError('--plot needs the extra: pip install "mnobench[plot]"')
    keys = read_yaml(source) if isinstance(source, Path) else source
    if isinstance(keys, dict) and "datasets" in map(str.lower, map(str, keys)):
        spec = make_plan(source, Registry.installed()).cells[0].dataset
    else:
        spec = plan_exam(source, 0).dataset
    content = io.BytesIO()
    figure_of(Dataset(spec, 0, None)).savefig(content, format=picture.suffix[1:].lower())
    try:
        write_atomically({picture: content.getvalue()})
    except OSError as error:
        raise InputError(f"{picture}: {error.strerror}") from None


def figure_of(dataset: Dataset) -> Any:
    """A row for each sample, and a column for each of the first channels of u and y."""
    from matplotlib.figure import Figure

    samples, problem = dataset.split("train").first(_SAMPLES), dataset.spec.problem
    u, y = (values.flatten(0, 1)[:_SAMPLES] for values in (samples.inputs.u, samples.y))
    x = samples.inputs.x.expand(*samples.y.shape[:2], -1, -1).flatten(0, 1)
    panels = [
        (name, channel)
        for name, space in (("input u", problem.u), ("target y", problem.v))
        for channel in range(min(space.channels, _CHANNELS) if space.axes else 1)
    ]
    figure = Figure(figsize=(3.2 * len(panels), 2.5 * len(y)), layout="constrained")
    for row, plots in enumerate(figure.subplots(len(y), len(panels), squeeze=False)):
        for plot, (name, channel) in zip(plots, panels, strict=True):
            given = name == "input u"
            space = problem.u if given else problem.v.at(x[row].double())
            if given and (sensors := samples.inputs.sensors) is not None:
                space = space.at(sensors.flatten(0, 1)[row].double())
            values = (u if given else y)[row]
            held = _draw(plot, space, values[:, channel] if space.axes else values.flatten())
            which = f", channel {channel}" * bool(space.axes and space.channels > 1)
            plot.set_title(f"{name}{which}{held}", fontsize="medium", parse_math=False)
    return figure


def _draw(plot: Any, space: Space, values: Tensor) -> str:
    """Plots one function, and returns the part of the title that names any fixed coordinates."""
    if space.points is None:
        plot.plot(values[:_POINTS], ".")
        plot.set_xlabel("channel")
        return ""
    points, held = space.points, ""
    names = [axis.name for axis in space.axes]
    varying = [d for d in range(len(names)) if points[:, d].min() < points[:, d].max()] or [0]
    # With more than two coordinates, fix time at its end, and a grid's other axes in the middle.
    while len(varying) > 2 and (space.grid or names[varying[0]] == "t"):
        d = varying.pop(0)
        at = points[:, d].max() if names[d] == "t" else points[:, d].median()
        values, points = values[points[:, d] == at], points[points[:, d] == at]
        held += f" at {names[d]} = {at:.3g}"
    plot.set_xlabel(names[varying[0]], parse_math=False)
    if len(varying) == 1:
        order = points[:, varying[0]].argsort()
        plot.plot(points[order, varying[0]], values[order], marker="." * (len(order) <= 64))
        return held
    across, up = points[:, varying[0]], points[:, varying[1]]
    if space.grid:
        ticks = across.unique(), up.unique()
        drawn = plot.pcolormesh(*ticks, values.view(*map(len, ticks)).T, rasterized=True)
    else:
        some = torch.arange(0, len(values), -(-len(values) // _POINTS))
        size = min(40, max(2, 8000 / len(some)))
        drawn = plot.scatter(across[some], up[some], size, values[some], rasterized=True)
    plot.set_ylabel(names[varying[1]], parse_math=False)
    plot.figure.colorbar(drawn, ax=plot)
    return held
