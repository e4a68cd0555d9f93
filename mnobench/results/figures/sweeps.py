"""Measured error against each size that a suite sweeps, with the law of `mnobench scaling`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mnobench.errors import NotApplicable
from mnobench.results.compare.statistics import geometric_mean
from mnobench.results.figures.curves import Curve, plot_curves
from mnobench.results.figures.svg import Colours, Figure, colours
from mnobench.results.leaderboard import Board
from mnobench.results.store import slug

if TYPE_CHECKING:
    from mnobench.results.scaling.law import Design, Law
    from mnobench.results.scaling.sweeps import Sweep

_MEASURED = "Dots are geometric means over seeds, and bars span the seeds."


def sweep_figures(boards: Sequence[Board], palette: Colours) -> Iterator[Figure]:
    """One size: a line for each model. Several: for each model, lines that differ in another."""
    cells = [c for b in boards for c in b.cells if isinstance(c.settings.get("dataset"), dict)]
    designs = {(c.family, c.n_alpha, c.n_u, c.n_x, c.noise) for c in cells if c.n_alpha}
    if len(designs) == len({family for family, *_ in designs}):
        return  # nothing is swept, so SciPy's optimisers need not load
    from mnobench.results.scaling.law import swept
    from mnobench.results.scaling.sweeps import find_sweeps

    simple: dict[tuple[str, str], list[Sweep]] = {}
    for sweep in find_sweeps(cells, boards[0].metric):
        keys = swept(list(sweep.cells))
        if len(keys) == 1:
            simple.setdefault((sweep.dataset, keys[0]), []).append(sweep)
        else:
            yield from _slices(sweep, keys)
    for (dataset, key), sweeps in simple.items():
        tints = colours([*palette, *(sweep.model for sweep in sweeps)])
        curves = [
            _curve(sweep, list(sweep.cells), key, _law(sweep), sweep.model, tints[sweep.model])
            for sweep in sweeps
        ]
        yield _figure([dataset], key, sweeps[0].metric, curves, "")


def _law(sweep: Sweep) -> Law | None:
    """None where `mnobench scaling` would not trust it."""
    from mnobench.results.scaling.sweeps import POWERS

    try:
        law = sweep.fit() if sweep.metric in POWERS else None
    except NotApplicable:
        return None
    return None if law is None or law.doubt else law


def _slices(sweep: Sweep, keys: Sequence[str]) -> Iterator[Figure]:
    law = _law(sweep)
    for key in keys:
        other, *held = (name for name in keys if name != key)
        planes: dict[tuple[float, ...], dict[str, list[Design]]] = {}
        for design in sorted(sweep.cells):
            lines = planes.setdefault(tuple(getattr(design, name) for name in held), {})
            lines.setdefault(f"{other} {getattr(design, other):g}", []).append(design)
        # The plane with the most segments to draw and, of those, the largest sizes.
        at = max(planes, key=lambda at: (sum(len(line) - 1 for line in planes[at].values()), at))
        if lines := {label: line for label, line in planes[at].items() if line[1:]}:
            tints = colours(planes[at])
            curves = [_curve(sweep, lines[name], key, law, name, tints[name]) for name in lines]
            fixed = ", ".join(f"{name} = {value:g}" for name, value in zip(held, at, strict=True))
            names = [sweep.dataset, sweep.model]
            yield _figure(names, key, sweep.metric, curves, fixed and f"At {fixed}. ")


def _curve(
    sweep: Sweep, designs: list[Design], key: str, law: Law | None, label: str, colour: str
) -> Curve:
    designs = sorted(designs)
    errors = [sweep.errors[design] for design in designs]
    sizes, fit = [getattr(design, key) for design in designs], []
    if law:
        steps = (np.geomspace if sizes[0] > 0 else np.linspace)(sizes[0], sizes[-1], 24).tolist()
        between = np.array([designs[0]._replace(**{key: step}) for step in steps], float)
        fit = list(zip(steps, law.values(between).tolist(), strict=True))
    return Curve(
        label=label,
        model=sweep.model,
        colour=colour,
        points=list(zip(sizes, map(geometric_mean, errors), strict=True)),
        spans=[(min(by_seed.values()), max(by_seed.values())) for by_seed in errors],
        fit=fit,
    )


def _figure(names: list[str], key: str, metric: str, curves: list[Curve], where: str) -> Figure:
    height, marks = plot_curves(curves, (key, metric), log_x=True)
    fitted = (
        " Dashed lines are the law of mnobench scaling, fitted to the whole sweep."
        if any(curve.fit for curve in curves)
        else " Lines only join them: mnobench scaling has no law that it trusts here."
    )
    return Figure(
        name=".".join(["scaling", *map(slug, names), key]),
        title=f"{', '.join(names)}: error against {key}",
        caption=where + _MEASURED + fitted,
        height=height,
        marks=marks,
    )
