"""The output of `mnobench scaling`, as text or JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tabulate import tabulate

from mnobench.errors import NotApplicable
from mnobench.results.scaling.advice import MAX_EXTRAPOLATION, Advice, Costs, Sizes, advise
from mnobench.results.scaling.law import SIZES, Estimate, Law
from mnobench.results.scaling.sweeps import Limit, Sweep, Trend
from mnobench.results.tables import layout
from mnobench.results.text import counted, number, printable, wrap
from mnobench.results.uncertainty.seeds import MIN_SEEDS


@dataclass(frozen=True, kw_only=True)
class FittedTerm:
    name: str
    sizes: tuple[str, ...]
    exponent: Estimate | None
    shares: tuple[float, float]
    """The term's share of the squared error, at the smallest and at the largest design."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    terms: list[FittedTerm]
    explained: float
    scatter: float
    miss: float


@dataclass(frozen=True, kw_only=True)
class Study:
    dataset: str
    model: str
    metric: str
    designs: int
    seeds: int
    failed: int
    noise: float
    trends: list[Trend]
    fit: Fit | None = None
    limits: list[Limit] = field(default_factory=list)
    advice: Advice | None = None
    declined: str | None = None
    """Why there is no fit, no extrapolation or no advice."""


def study(
    sweep: Sweep,
    costs: Costs | None = None,
    *,
    budget: float | None = None,
    have: Sizes | None = None,
    noise: float | None = None,
) -> Study:
    found = Study(
        dataset=sweep.dataset,
        model=sweep.model,
        metric=sweep.metric,
        designs=len(sweep.cells),
        seeds=sweep.seeds,
        failed=sweep.failed,
        noise=sweep.usual_noise,
        trends=sweep.trends(),
    )
    try:
        law = sweep.fit()
        found = replace(found, fit=summarised(law, found.noise), limits=sweep.limits(law))
        if costs is None:
            return replace(found, declined=law.unreliable)
        noise = found.noise if noise is None else noise
        return replace(found, advice=advise(law, costs, noise=noise, budget=budget, have=have))
    except NotApplicable as reason:
        return replace(found, declined=str(reason))


def summarised(law: Law, noise: float) -> Fit:
    designs = [design for design in law.designs if design.noise == noise]
    first, last = law.shares(designs[0]), law.shares(designs[-1])
    rows = [("floor", (), None), *((t.name, t.sizes, law.exponent(t)) for t in law.terms)]
    terms = [
        FittedTerm(name=name, sizes=sizes, exponent=exponent, shares=(first[name], last[name]))
        for name, sizes, exponent in rows
    ]
    return Fit(terms=terms, explained=law.explained, scatter=law.scatter, miss=law.miss)


def as_json(studies: Sequence[Study]) -> str:
    def named(items: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value._asdict() if key == "design" else value for key, value in items}

    return layout.as_json([asdict(found, dict_factory=named) for found in studies])


def as_table(studies: Sequence[Study]) -> str:
    return "\n\n".join(block for found in studies for block in _blocks(found)) + "\n"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    align = ["left", *["right"] * (len(header) - 1)]
    return f"{wrap(title)}\n{tabulate(rows, header, colalign=align, disable_numparse=True)}"


def _interval(estimate: Estimate) -> list[str]:
    low = number(estimate.low) if estimate.low else "0"
    return [number(estimate.value), f"{low} to {number(estimate.high)}"]


def _blocks(found: Study) -> Iterator[str]:
    seeds = counted(found.seeds, "seed")
    yield wrap(f"{found.model} on {found.dataset}: {found.designs} designs, {seeds}")
    if found.failed:
        yield f"Failed cells are left out, which may flatter the errors: {found.failed}."
    if found.fit:
        yield from _law(found, found.fit)
    if found.trends:
        rows = [
            [printable(t.name), number(t.first), number(t.last)]
            + [f"{round(slope, 2) + 0:.2f}" for slope in t.slopes.values()]
            for t in found.trends
        ]
        title = f"At noise {found.noise:g}, with the log-log slope in each size. " + (
            "The other rows evaluate Theorem 3.5 of [WS] term by term."
            if len(rows) > 1
            else "Theorem 3.5 needs a model to which the bound `covering` applies."
        )
        yield _table(title, ["", "smallest", "largest", *found.trends[0].slopes], rows)
    if found.limits:
        rows = [[str(it.n_alpha), number(it.best), *_interval(it.unlimited)] for it in found.limits]
        title = f"The {found.metric} that would remain with unlimited inputs and points."
        yield _table(title, ["n_alpha", "least measured", "unlimited", "95% interval"], rows)
    if found.advice:
        yield from _advice(found, found.advice)
    elif found.declined:
        verdict = "Declined to extrapolate" if found.fit else "No law was fitted"
        yield wrap(f"{verdict}: {found.declined}.")
    else:
        yield "For advice, give --cost-operator, --cost-input and --cost-point."


def _law(found: Study, fit: Fit) -> Iterator[str]:
    rows = []
    for term in fit.terms:
        missing = ["undetermined" if term.sizes else "", ""]
        exponent = _interval(term.exponent) if term.exponent else missing
        shares = (f"{share:.0%}" for share in term.shares)
        rows.append([term.name, " ".join(term.sizes), *exponent, *shares])
    square = found.metric if found.metric == "mse" else f"{found.metric}^2"
    title = f"The terms of {square}, with their shares at the smallest and the largest design."
    header = ["term", "falls with", "exponent", "95% interval", "smallest", "largest"]
    quality = (
        f"The law explains {fit.explained:.1%} of the variation. Errors scatter by a factor of "
        f"{fit.scatter:.2f}, and a fit without the largest designs misses them by {fit.miss:.2f}."
    )
    if found.seeds < MIN_SEEDS:
        quality += f" With fewer than {MIN_SEEDS} seeds, the intervals may be too narrow."
    yield f"{_table(title, header, rows)}\n{wrap(quality)}"


def _advice(found: Study, advice: Advice) -> Iterator[str]:
    rows = [
        [plan.name, *map(str, plan.design[:3]), f"{plan.cost:.6g}", *_interval(plan.error)]
        for plan in (advice.best, *advice.others)
    ]
    title = f"A budget of {advice.budget:.6g}, at noise {advice.best.design.noise:g}."
    yield _table(title, ["plan", *SIZES, "cost", found.metric, "95% interval"], rows)
    if advice.capped:
        yield wrap(
            f"Limited by the range of the sweep: {', '.join(advice.capped)}. Advice goes at most "
            f"{MAX_EXTRAPOLATION} times beyond the largest value swept, and never beyond it for "
            "shared points."
        )
