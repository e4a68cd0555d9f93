"""The sweeps of sizes that a report shows, each with its law if `mnobench scaling` trusts it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mnobench.errors import NotApplicable
from mnobench.results.boards import Board
from mnobench.results.scaling.law import Law, swept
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


def law_table(fits: Sequence[Fitted]) -> Iterator[Table]:
    lines: list[list[Value | str]] = []
    for fit in fits:
        for term in fit.law.terms if fit.law else ():
            found = fit.law and fit.law.exponent(term)
            figures = ["undetermined", "-"]
            if found:
                figures = [number(found.value), f"{number(found.low)} to {number(found.high)}"]
            names = [fit.sweep.dataset, fit.sweep.model, term.name, " x ".join(term.sizes)]
            lines.append([*names, *map(Value, figures)])
    if lines:
        metric = fits[0].sweep.metric
        yield Table(
            name="scaling.exponents",
            title="The exponents of the fitted laws",
            header=["data set", "model", "term", "size", "exponent", "95% interval"],
            rows=lines,
            notes=[
                f"{metric if metric == 'mse' else f'The square of {metric}'} is fitted as a floor "
                "plus these terms, each a constant times size^-exponent. The noise term is also "
                "proportional to the noise variance. undetermined: the sweep cannot tell the "
                "exponent from 0.",
                *[f"With fewer than {MIN_SEEDS} seeds, the intervals may be too narrow."]
                * any(fit.law and fit.sweep.seeds < MIN_SEEDS for fit in fits),
            ],
        )
