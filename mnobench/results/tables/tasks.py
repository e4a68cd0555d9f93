"""A leaderboard's columns and notes on rollouts, resolutions, transfer and parameter budgets."""

from collections.abc import Iterable, Iterator, Sequence

from mnobench.results.boards import Board, Row, is_over_budget
from mnobench.results.tables.layout import Value
from mnobench.results.text import counted, listed, number, spanned
from mnobench.results.variants import grouped
from mnobench.storage.record_parts import Parent, Resolution, RolloutScores

AUGMENTED = "trained with the symmetries of the problem"
INFORMED = "trained with the equation itself"
INTERPOLATED = "~"
INTERPOLATED_NOTE = f"{INTERPOLATED}: the input was interpolated back to the sensors of training."


def grids(board: Board) -> list[int]:
    scores = (each for cell in board.cells for each in cell.resolutions)
    return sorted({each.grid for each in scores if board.metric in each.metrics})


def at_grid(row: Row, grid: int) -> list[Resolution]:
    """Each finished seed's scores on a grid. Empty if one lacks them, to keep means comparable."""
    scores = (each for cell in row.finished for each in cell.resolutions)
    found = [each for each in scores if each.grid == grid and row.metric in each.metrics]
    return found if len(found) == len(row.finished) else []


def grid_value(row: Row, grid: int) -> Value:
    if not (scores := at_grid(row, grid)):
        return Value("-")
    mean = sum(each.metrics[row.metric] / len(scores) for each in scores)
    return Value(number(mean), INTERPOLATED * any(each.interpolated for each in scores))


def mark_notes(rows: Iterable[Row]) -> Iterator[str]:
    """What the `marks` of these rows mean."""
    rows = list(rows)
    if augmented := dict.fromkeys(row.model for row in rows if row.augmented):
        yield f"+ {', '.join(augmented)}: {AUGMENTED}, so it is not set against published figures"
    if informed := dict.fromkeys(row.model for row in rows if row.knows_equation):
        yield f"{', '.join(informed)}: {INFORMED}, so it is not set against published figures"
    cells = grouped((row.model, c) for row in rows for c in filter(is_over_budget, row.cells))
    for model, over in cells.items():
        cell = max(over, key=lambda cell: cell.parameters or 0)
        most = "up to " * (len({cell.parameters for cell in over}) > 1)
        yield (
            f"! {model}: {most}{counted(cell.parameters, 'parameter')}, over the budget of "
            f"{cell.parameter_budget:,}"
        )


def mark_caption(rows: Sequence[Row]) -> str:
    """The same for a figure."""
    over = " !: over its budget of parameters." * any(row.over_budget for row in rows)
    return over + f" +: {AUGMENTED}." * any(row.augmented for row in rows)


def task_notes(row: Row, *, routine: bool = True) -> Iterator[str]:
    """Notes on a model's rollouts and parent. Without `routine`, stable rollouts get none."""
    rollouts = [cell.rollout for cell in row.cells if cell.rollout]
    if rollouts and (routine or any(blown_up(rollout)[0] for rollout in rollouts)):
        yield f"{_correlation(rollouts)}; {_blow_ups(rollouts)}"
    if parents := [cell.parent for cell in row.cells if cell.parent]:
        yield _start(parents)


def _correlation(rollouts: Sequence[RolloutScores]) -> str:
    times = [c.correlation_time for c in rollouts if c.correlation_time is not None]
    end = f"correlated to the end, at t = {min(c.dt * len(c.errors) for c in rollouts):.4g}"
    if not times:
        return end
    said = "correlation time " + spanned(f"{min(times):.4g}", f"{max(times):.4g}")
    if len(times) < len(rollouts):
        return f"{said} on {len(times)} of {len(rollouts)} seeds, and otherwise {end}"
    return said + " over the seeds" * (min(times) != max(times))


def blown_up(rollout: RolloutScores) -> tuple[int, int | None]:
    """The number of trajectories that blew up, and the first step at which one did."""
    steps = [step for step, count in rollout.blow_ups.items() if count]
    return sum(rollout.blow_ups.values()), min(steps, default=None)


def _blow_ups(rollouts: Sequence[RolloutScores]) -> str:
    counts, steps = zip(*map(blown_up, rollouts), strict=True)
    if not sum(counts):
        return "no test rollout blew up"
    total = counted(sum(rollout.trajectories for rollout in rollouts), "test rollout")
    seeds = f" ({len(rollouts)} seeds together)" if rollouts[1:] else ""
    first = min(step for step in steps if step is not None)
    return f"{sum(counts):,} of {total} blew up{seeds}, the first at step {first:,}"


def _start(parents: Sequence[Parent]) -> str:
    units = {
        "functions": "{:,.0f} functions",
        "steps": "{:,.0f} steps",
        "fit_cpu_seconds": "{:,.1f} CPU s",
        "fit_seconds": "{:,.1f} s of wall time",
    }
    costs = []
    for field, text in units.items():
        if None not in (values := [getattr(parent, field) for parent in parents]):
            costs.append(text.format(sum(value / len(values) for value in values)))
    took = f"which took {listed(costs)}" if costs else "whose cost is not known"
    names = listed(parent.name for parent in parents)
    return f"started from {names}, {took}. That cost is not counted in the table"
