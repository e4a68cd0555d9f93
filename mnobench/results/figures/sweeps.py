"""Measured error against each size that a suite sweeps, with the law of `mnobench scaling`."""

from collections.abc import Iterator, Sequence

import numpy as np

from mnobench.results.figures.chart import Figure, Style, Styles, styles
from mnobench.results.figures.lines import Curve, error_axis, measured_axis, plot_curves
from mnobench.results.scaling.fitted import Fitted
from mnobench.results.scaling.law import Design
from mnobench.results.store import slug
from mnobench.results.uncertainty.seeds import geometric_mean

_MEASURED = "Dots are geometric means over seeds, and bars span the seeds."
_SIZES = {
    "n_alpha": "training operators",
    "n_u": "input functions of each operator",
    "n_x": "points of each function",
    "noise": "on the training targets",
}


def sweep_figures(fits: Sequence[Fitted], palette: Styles) -> Iterator[Figure]:
    """Plot a sweep of one size with a line for each model.

    If several sizes are swept, each model gets its own figures, with a line for each value of a
    second size.
    """
    simple: dict[tuple[str, str], list[Fitted]] = {}
    for fit in fits:
        if fit.keys[1:]:
            yield from _slices(fit)
        else:
            simple.setdefault((fit.sweep.dataset, fit.keys[0]), []).append(fit)
    for (dataset, key), group in simple.items():
        colours = styles([*palette, *(fit.sweep.model for fit in group)])
        curves = [
            _curve(fit, list(fit.sweep.cells), key, fit.sweep.model, colours[fit.sweep.model])
            for fit in group
        ]
        yield _figure([dataset], key, group[0].sweep.metric, curves, "")


def _slices(fit: Fitted) -> Iterator[Figure]:
    sweep = fit.sweep
    for key in fit.keys:
        other, *held = (name for name in fit.keys if name != key)
        planes: dict[tuple[float, ...], dict[str, list[Design]]] = {}
        for design in sorted(sweep.cells):
            lines = planes.setdefault(tuple(getattr(design, name) for name in held), {})
            lines.setdefault(f"{other} {getattr(design, other):g}", []).append(design)
        # The plane with the most segments to draw and, of those, the largest sizes.
        at = max(planes, key=lambda at: (sum(len(line) - 1 for line in planes[at].values()), at))
        if lines := {label: line for label, line in planes[at].items() if line[1:]}:
            colours = styles(planes[at])
            curves = [_curve(fit, lines[name], key, name, colours[name]) for name in lines]
            fixed = ", ".join(f"{name} = {value:g}" for name, value in zip(held, at, strict=True))
            names = [sweep.dataset, sweep.model]
            yield _figure(names, key, sweep.metric, curves, fixed and f"At {fixed}. ")


def _curve(fit: Fitted, designs: list[Design], key: str, label: str, style: Style) -> Curve:
    designs = sorted(designs)
    errors = [fit.sweep.errors[design] for design in designs]
    sizes, line = [getattr(design, key) for design in designs], []
    if fit.law:
        steps = (np.geomspace if sizes[0] > 0 else np.linspace)(sizes[0], sizes[-1], 24).tolist()
        between = np.array([designs[0]._replace(**{key: step}) for step in steps], float)
        line = list(zip(steps, fit.law.values(between).tolist(), strict=True))
    return Curve(
        label=label,
        model=fit.sweep.model,
        style=style,
        points=list(zip(sizes, map(geometric_mean, errors), strict=True)),
        spans=[(min(by_seed.values()), max(by_seed.values())) for by_seed in errors],
        fit=line,
    )


def _figure(names: list[str], key: str, metric: str, curves: list[Curve], where: str) -> Figure:
    fitted = (
        " Dashed lines are the law of mnobench scaling, fitted to the whole sweep."
        if any(curve.fit for curve in curves)
        else " Lines only join the dots, since mnobench scaling found no law that it trusts here."
    )
    x = measured_axis(f"{key} ({_SIZES[key]})", curves)
    return Figure(
        name=".".join(["scaling", *map(slug, names), key]),
        title=f"{', '.join(names)}: error against {key}",
        caption=where + _MEASURED + fitted,
        spec=plot_curves(curves, x, error_axis(metric, curves)),
    )
