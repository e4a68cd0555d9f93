"""Ablation tables: how the error of each variant in a `sweep` differs from the control's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.leaderboard import with_spread
from mnobench.results.tables.tasks import mark_notes
from mnobench.results.text import number, setting
from mnobench.results.uncertainty.differences import describe_test, difference
from mnobench.storage.record_parts import Swept

SIZES = {"n_alpha", "n_u", "n_x", "noise"}
"""The keys of a card that `mnobench scaling` studies. Sweeps of only these get no ablation."""


@dataclass(frozen=True)
class SweepPoint:
    """One combination of a sweep's values, with its results."""

    swept: Swept
    row: Row


def model_sweeps(board: Board) -> dict[str, list[SweepPoint]]:
    """The points of each model's sweep, by the sweep's name and in the order of the suite."""
    found: dict[str, list[SweepPoint]] = {}
    models = (row for row in board.rows if not row.is_solver)  # their curve is drawn with costs
    for row in sorted(models, key=lambda row: row.cells[0].position):
        if swept := next((cell.model_sweep for cell in row.cells if cell.model_sweep), None):
            found.setdefault(swept.name, []).append(SweepPoint(swept, row))
    return found


def dataset_sweeps(boards: Sequence[Board]) -> dict[tuple[str, str], dict[str, list[SweepPoint]]]:
    """The points of each card's sweep, by (sweep, metric) and then by model."""
    found: dict[tuple[str, str], dict[str, list[SweepPoint]]] = {}
    for board in boards:
        swept = next((cell.dataset_sweep for cell in board.cells if cell.dataset_sweep), None)
        if swept and swept.values.keys() - SIZES:
            models = found.setdefault((swept.name, board.metric), {})
            for row in sorted(board.rows, key=lambda row: row.cells[0].position):
                models.setdefault(row.model, []).append(SweepPoint(swept, row))
    return found


def model_ablations(board: Board) -> Iterator[Table]:
    for name, variants in model_sweeps(board).items():
        title = f"{board.dataset}: each variant of {name} against its control"
        yield _table(f"{slug(board.dataset)}.ablation.{slug(name)}", title, {name: variants})


def dataset_ablations(boards: Sequence[Board]) -> Iterator[Table]:
    for (name, metric), models in dataset_sweeps(boards).items():
        title = f"{name}: each variant of the data against its control"
        yield _table(f"ablation.{slug(name)}.{slug(metric)}", title, models)


def _percent(ratio: float) -> str:
    if not 0.005 < ratio < 100:  # a percentage would round to -100% or be too long
        return f"x {number(ratio)}"
    return f"{100 * (ratio - 1):+.{int(0.9 < ratio < 1.1 or ratio < 0.1)}f}%"


def _change(variant: SweepPoint, controls: Sequence[SweepPoint]) -> list[Value | str]:
    """The columns that compare a variant with its control.

    Merged runs may have several controls, and then the columns stay empty.
    """
    found = difference(variant.row, controls[0].row) if len(controls) == 1 else None
    if variant.swept.control or found is None:
        return [Value("-"), Value("-"), "control" if variant.swept.control else "-"]
    ends = [_percent(end) for end in (found.low, found.high) if end is not None]
    interval = " to ".join(ends) or "-"
    return [Value(_percent(found.ratio)), Value(interval), found.verdict]


def _table(name: str, title: str, groups: dict[str, list[SweepPoint]]) -> Table:
    everyone = [variant for variants in groups.values() for variant in variants]
    keys = list(dict.fromkeys(key for variant in everyone for key in variant.swept.values))
    lines: list[list[Value | str]] = []
    for model, variants in groups.items():
        controls = [variant for variant in variants if variant.swept.control]
        for variant in sorted(variants, key=lambda variant: not variant.swept.control):
            row, values = variant.row, variant.swept.values
            size = "-" if row.parameters is None else f"{row.parameters:,.0f}"
            lines.append(
                [
                    model,
                    *(setting(values[key]) if key in values else "-" for key in keys),
                    Value(size, row.marks),
                    Value(with_spread(row) if row.ranked else row.state),
                    *_change(variant, controls),
                ]
            )
    rows = [variant.row for variant in everyone]
    notes = [
        "change: the change in the mean error from the control, which has the first value of "
        "each swept key. +/-: standard deviation over seeds. -: the variant or the control has "
        "no result.",
        describe_test(rows),
    ]
    return Table(
        name=name,
        title=title,
        header=["model", *keys, "params", rows[0].metric, "change", "95% interval", "error is"],
        rows=lines,
        keys=1 + len(keys),
        notes=[*mark_notes(rows), *notes],
    )
