"""Error along a rollout, on other grids, and against the number of examples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from mnobench.results.boards import Board
from mnobench.results.figures.chart import INK, Axis, Figure, Style, Styles
from mnobench.results.figures.lines import (
    Curve,
    Point,
    error_axis,
    measured_axis,
    over_seeds,
    plot_curves,
)
from mnobench.results.figures.studies import SEEDS
from mnobench.results.studies.robustness import noise_levels, with_noise
from mnobench.results.tables.tasks import at_grid, grids
from mnobench.results.variants import grouped
from mnobench.storage.record_parts import RolloutScores
from mnobench.storage.records import section

_LARGEST_ERROR = 10  # a rollout that blows up would squeeze all others into a line
_CORRELATED = 0.8


def _median_curve(rollouts: list[RolloutScores], field: str) -> list[Point]:
    steps = zip(*(getattr(rollout, field) for rollout in rollouts), strict=False)
    return [(rollouts[0].dt * step, median(values)) for step, values in enumerate(steps, start=1)]


def rollout_figures(board: Board, styles: Styles) -> Iterator[Figure]:
    rollouts = {row: [c.rollout for c in row.cells if c.rollout] for row in board.ranked}

    def lines(field: str) -> list[Curve]:
        return [
            Curve(label=row.model, model=row.model, style=styles[row.model], points=points)
            for row, own in rollouts.items()
            if (points := _median_curve(own, field))
        ]

    def guide(label: str, points: list[Point]) -> list[Curve]:
        return [Curve(label=label, style=Style(INK, "stroke"), points=points, dashed=True)]

    if not (curves := lines("errors")):
        return
    times = [time for curve in curves for time, _ in curve.points]
    x = Axis.around("time", [0, *times], log=False, margin=0)
    still = _median_curve(next(filter(None, rollouts.values())), "persistence")
    if still and all(curve.label != "persistence" for curve in curves):
        curves += guide("persistence", still)
    errors = [error for curve in curves for _, error in curve.points]
    top = max(_LARGEST_ERROR, _LARGEST_ERROR * min(errors))
    y = Axis.around("relative L2 error", [min(e, top) for e in errors if e > 0])
    yield Figure(
        name="rollout",
        title="Error along a rollout",
        caption=(
            "The mean over test trajectories; with several seeds, the median of those means. "
            "persistence is the error of a state that never changes."
        )
        + f" Errors above {top:g} run along the top." * (max(errors) > top),
        spec=plot_curves(curves, x, y),
    )
    if curves := lines("correlations"):
        curves += guide(f"{_CORRELATED:g}", [(0, _CORRELATED), (max(times), _CORRELATED)])
        values = [value for curve in curves for _, value in curve.points]
        yield Figure(
            name="correlation",
            title="Correlation along a rollout",
            caption="The mean correlation with the truth; with several seeds, the median of "
            "those means. The correlation time is when it first falls below "
            f"{_CORRELATED:g}.",
            spec=plot_curves(curves, x, Axis.around("correlation", [1, *values], log=False)),
        )


def _usual_grid(board: Board) -> int | None:
    """The resolution of the main test. Without a recorded one, a generated card's own."""
    for cell in board.cells:
        nodes = section(section(cell.settings, "dataset"), "settings").get("nodes")
        if cell.grid or (isinstance(nodes, int) and nodes > 0 and not cell.provenance.get("files")):
            return cell.grid or nodes
    return None


def _errors_against(
    board: Board, curves: Sequence[Curve], *, axis: str, log: bool = False, **words: str
) -> Iterator[Figure]:
    """A figure of one fit's error in several tests. `words` are its name, title and caption."""
    if curves:
        x = measured_axis(axis, curves, log=log)
        yield Figure(**words, spec=plot_curves(curves, x, error_axis(board.metric, curves)))


def resolution_figure(board: Board, styles: Styles) -> Iterator[Figure]:
    curves, usual = [], _usual_grid(board)
    for row in board.ranked:
        if scores := {grid: found for grid in grids(board) if (found := at_grid(row, grid))}:
            errors = {usual: list(row.errors.values())} if usual else {}
            errors |= {g: [each.metrics[row.metric] for each in s] for g, s in scores.items()}
            hollow = [any(each.interpolated for each in scores.get(g, ())) for g in sorted(errors)]
            curve = over_seeds(row.model, styles[row.model], errors)
            curves.append(replace(curve, hollow=hollow))
    where = (
        f"The usual test has {usual:,} nodes."
        if usual
        else "The usual test is not drawn, since its resolution was not recorded."
    )
    return _errors_against(
        board,
        curves,
        axis="nodes along each axis",
        log=True,
        name="resolutions",
        title="Error against the resolution of the test",
        caption=f"One fit is scored on every grid. {where} {SEEDS}"
        + " Hollow: the input was interpolated back to the sensors of training."
        * any(any(curve.hollow) for curve in curves),
    )


def noise_figure(board: Board, styles: Styles) -> Iterator[Figure]:
    curves = []
    for row in (row for row in board.ranked if not row.is_solver):
        if errors := {n: found for n in noise_levels(board) if (found := with_noise(row, n))}:
            clean = {0.0: list(row.errors.values())}
            curves.append(over_seeds(row.model, styles[row.model], clean | errors))
    return _errors_against(
        board,
        curves,
        axis="noise on u, as a share of its spread",
        name="noise",
        title="Error against noise on the inputs",
        caption="The same fit is scored at each level, with Gaussian noise on the test's input "
        f"functions and none on their targets. {SEEDS}",
    )


def shots_figure(board: Board, styles: Styles) -> Iterator[Figure]:
    curves = []
    for row in board.ranked:
        shots = (shot for cell in row.cells for shot in cell.shots if row.metric in shot.metrics)
        if errors := grouped((shot.examples, shot.metrics[row.metric]) for shot in shots):
            curves.append(over_seeds(row.model, styles[row.model], errors))
    return _errors_against(
        board,
        curves,
        axis="example pairs of each operator",
        name="shots",
        title="Error against the number of examples",
        caption=f"The same fit is scored with each number of examples. {SEEDS}",
    )
