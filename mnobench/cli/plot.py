"""`mnobench data inspect --plot`: draws a few inputs and targets of a data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from mnobench.api import Space
from mnobench.atomic import write_atomically
from mnobench.data.dataset import Dataset
from mnobench.data.pictures import Section
from mnobench.errors import InputError, file_errors
from mnobench.registry import Registry
from mnobench.results.figures.chart import Figure, Spec
from mnobench.results.figures.samples import panel, samples_figure
from mnobench.results.figures.save import drawn
from mnobench.suite.document import read_yaml
from mnobench.suite.exam import plan_exam
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import make_plan

_SAMPLES, _CHANNELS = 3, 3
_ENDINGS = (".png", ".svg", ".pdf")


def draw_samples(
    source: Path | dict[str, Any], picture: Path, plugins: Sequence[Path] = ()
) -> None:
    """Saves a picture of `source`, which is a card, or a suite whose first data set is drawn."""
    if picture.suffix.lower() not in _ENDINGS:
        raise InputError(f"{picture}: expected a name that ends in {', '.join(_ENDINGS)}")
    overrides = Overrides(plugins=plugins)
    keys = read_yaml(source) if isinstance(source, Path) else source
    if isinstance(keys, dict) and "datasets" in map(str.lower, map(str, keys)):
        spec = make_plan(source, Registry.installed(), overrides).cells[0].dataset
    else:
        spec = plan_exam(source, 0, overrides).dataset
    content = drawn(figure_of(Dataset(spec, 0, None)), picture.suffix[1:].lower())
    with file_errors(picture):
        write_atomically({picture: content})


def figure_of(dataset: Dataset) -> Figure:
    """A row for each sample, and a column for each of the first channels of u and y."""
    samples, problem = dataset.split("train").first(_SAMPLES), dataset.spec.problem
    u, y = (values.flatten(0, 1)[:_SAMPLES] for values in (samples.inputs.u, samples.y))
    x = samples.inputs.x.expand(*samples.y.shape[:2], -1, -1).flatten(0, 1)
    rows = []
    for row in range(len(y)):
        given, v = problem.u, problem.v.at(x[row].double())
        if (sensors := samples.inputs.sensors) is not None:
            given = given.at(sensors.flatten(0, 1)[row].double())
        rows.append([*_panels("input u", given, u[row]), *_panels("target y", v, y[row])])
    return samples_figure(rows)


def _panels(name: str, space: Space, values: Tensor) -> Iterator[Spec]:
    """A panel for a vector, or one for each of the first channels of a function [Q, C]."""
    if space.axes:
        sections = [Section.of(space, channel) for channel in values.T[:_CHANNELS]]
    else:
        sections = [Section.of_vector(values.flatten())]
    for channel, whole in enumerate(sections):
        shown = whole.thinned(line=4096, grid=64, scattered=4096)
        title = name + f", channel {channel}" * (len(sections) > 1)
        title += "".join(f" at {axis} = {value:.3g}" for axis, value in shown.at.items())
        grid = shown.nodes is not None
        yield panel(title, shown.axes, shown.coordinates, shown.values.tolist(), grid=grid)
