"""Tables of the candidates that each hyperparameter search tried."""

from collections.abc import Iterator

from mnobench.results.boards import Board
from mnobench.results.clocks import Clock, clock_of
from mnobench.results.frame import trial_rows
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number, setting


def trial_tables(board: Board) -> Iterator[Table]:
    """A table for each model with a search, showing the settings in which its candidates differ."""
    for row in board.rows:
        trials = [(cell.seed, trial) for cell in row.cells for trial in trial_rows(cell)]
        settings = dict.fromkeys(key for _, trial in trials for key in trial if "." in key)
        keys = [k for k in settings if len({setting(trial.get(k)) for _, trial in trials}) > 1]
        on_cpu = all(clock_of(cell) is Clock.cpu for cell in row.cells) and all(
            trial["cpu_seconds"] is not None for _, trial in trials if trial["seconds"]
        )
        clock, seconds = (Clock.cpu, "cpu_seconds") if on_cpu else (Clock.wall, "seconds")
        lines: list[list[Value | str]] = [
            [
                Value(str(seed)),
                Value(str(trial["trial"])),
                *(setting(trial[key]) if key in trial else "default" for key in keys),
                Value(number(trial["validation"])),
                Value("-" if trial[seconds] is None else f"{trial[seconds]:.1f}"),
                "chosen" if trial["chosen"] else trial["status"],
            ]
            for seed, trial in trials
        ]
        reasons = [
            f"seed {seed}, trial {trial['trial']}: {trial['reason']}"
            for seed, trial in trials
            if trial["reason"]
        ]
        if lines:
            yield Table(
                name=f"{slug(board.dataset)}.trials.{slug(row.model)}",
                title=f"{board.dataset}: the search of {row.model}",
                header=["seed", "trial", *keys, "validation", clock.value, "outcome"],
                rows=lines,
                keys=2,
                notes=[
                    *reasons,
                    "validation: the error on validation data. The candidate with the lowest is "
                    "chosen.",
                ],
            )
