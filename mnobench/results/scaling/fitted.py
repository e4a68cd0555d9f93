"""The sweeps of sizes that a report shows, each with its law if `mnobench scaling` trusts it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mnobench.errors import NotApplicable
from mnobench.results.boards import Board
from mnobench.results.scaling.law import SIZES, Law, swept
from mnobench.results.scaling.report import summarised
from mnobench.results.scaling.sweeps import POWERS, Sweep, find_sweeps
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number
from mnobench.results.uncertainty.seeds import MIN_SEEDS


@dataclass(frozen=True)
class Fitted:
    sweep: Sweep
    keys: Sequence[str]
    """The sizes that the sweep varies."""
    law: Law | None


def fitted_sweeps(boards: Sequence[Board]) -> list[Fitted]:
    cells = [c for b in boards for c in b.cells if isinstance(c.settings.get("dataset"), dict)]
    sweeps = find_sweeps(cells, boards[0].metric) if cells else []
    return [Fitted(sweep, swept(list(sweep.cells)), _trusted(sweep)) for sweep in sweeps]


def _trusted(sweep: Sweep) -> Law | None:
    with suppress(NotApplicable):
        if sweep.metric in POWERS and not (law := sweep.fit()).unreliable:
            return law
    return None


def slope_table(fits: Sequence[Fitted]) -> Iterator[Table]:
    found = [(fit.sweep, slopes) for fit in fits if (slopes := fit.sweep.slopes())]
    sizes = [size for size in SIZES if any(size in slopes for _, slopes in found)]
    if found:
        yield Table(
            name="scaling.slopes",
            title="How fast the error falls",
            header=["data set", "model", *sizes],
            rows=[
                [sweep.dataset, sweep.model, *(Value(_slope(slopes.get(size))) for size in sizes)]
                for sweep, slopes in found
            ],
            notes=[
                f"The slope of the measured {found[0][0].metric} in each size, on log-log axes, as "
                "one plane through the whole sweep. At -0.5, four times the size halves the error. "
                "It describes these sizes only, and is not tested for noise."
            ],
        )


def _slope(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0:.2f}"


def _formula(sweep: Sweep, law: Law) -> str:
    powers = law.powers()
    parts = [number(powers["floor"][0])]
    for term in law.terms:
        constant, exponent = map(number, powers[term.name])
        size = f"({' '.join(term.sizes)})" if term.sizes[1:] else term.sizes[0]
        parts.append(f"{constant}{' noise^2' * (term.name == 'noise')} {size}^-{exponent}")
    square = sweep.metric + "^2" * (law.power == 2)
    return f"{sweep.dataset}, {sweep.model}: {square} = {' + '.join(parts)}"


def law_table(fits: Sequence[Fitted]) -> Iterator[Table]:
    laws = [(fit.sweep, fit.law) for fit in fits if fit.law]
    lines: list[list[Value | str]] = []
    for sweep, law in laws:
        for term in summarised(law, sweep.usual_noise).terms:
            figures = ["undetermined" if term.sizes else "-", "-"]
            if found := term.exponent:
                figures = [number(found.value), f"{number(found.low)} to {number(found.high)}"]
            figures += (f"{share:.0%}" for share in term.shares)
            names = [sweep.dataset, sweep.model, term.name, " x ".join(term.sizes) or "-"]
            lines.append([*names, *map(Value, figures)])
    if lines:
        shares = ["share, smallest", "share, largest"]
        yield Table(
            name="scaling.exponents",
            title="The fitted laws, term by term",
            header=["data set", "model", "term", "size", "exponent", "95% interval", *shares],
            rows=lines,
            notes=[
                *(_formula(sweep, law) for sweep, law in laws),
                "An exponent is that of one term of the squared error, and not the slope of the "
                "curves. share: how much of the sum the term is, at the smallest and the largest "
                "sizes. undetermined: the sweep cannot tell the exponent from 0.",
                f"These are the laws of mnobench scaling --metric {laws[0][0].metric}. Another "
                "metric has other exponents.",
                *[f"With fewer than {MIN_SEEDS} seeds, the intervals may be too narrow."]
                * any(sweep.seeds < MIN_SEEDS for sweep, _ in laws),
            ],
        )
