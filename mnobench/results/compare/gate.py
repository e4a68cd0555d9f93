"""The gate: whether a model got worse by more than a tolerance, beyond what seeds explain."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results.bounds.verdict import upheld
from mnobench.results.compare.pairs import Pair, check_scoring, remarks
from mnobench.results.text import number
from mnobench.results.uncertainty.noise import combined, same_test, sampling_margins
from mnobench.results.uncertainty.seeds import geometric_mean, rise, worst_expected
from mnobench.storage.records import Record

# How the false-alarm rate is shared out. Certificates follow the error, so they need little of it.
WEIGHTS = {"error": 6, "parameters": 1, "certified": 1}
DEFAULT_TOLERANCE = 0.05
_WORST_SEED_SHARE = 0.2  # of an error's share, for the test of its worst seed

Verdict = Literal["ok", "better", "unclear", "worse", "missing", "failed", "new", "skipped"]


@dataclass(frozen=True, kw_only=True)
class Gate:
    tolerances: Mapping[str, float | None] = field(default_factory=lambda: parse_tolerances([]))
    """The relative rise that is allowed in each quantity; None leaves it out."""
    false_alarms: float = 0.05
    """The allowed probability of tripping, over all cells, if no true rise exceeds a tolerance."""
    metric: str | None = None
    strict: bool = False
    """Whether a rise that the seeds cannot confirm also trips."""

    def __post_init__(self) -> None:
        if not 1e-6 <= self.false_alarms <= 0.5:
            raise InputError(f"--false-alarms: expected 1e-6 to 0.5, got {self.false_alarms}")

    @property
    def tripping_verdicts(self) -> tuple[Verdict, ...]:
        return ("worse", "missing", "failed") + ("unclear",) * self.strict


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The verdict on one quantity of a model on a data set, or on the model as a whole."""

    dataset: str
    model: str
    verdict: Verdict
    quantity: str | None = None
    metric: str | None = None
    reason: str | None = None
    base: float | None = None
    new: float | None = None
    """`base` and `new` are geometric means over seeds."""
    change: float | None = None
    limit: float | None = None
    """The relative change above which this trips: the tolerance, widened for the seeds."""
    seeds: tuple[int, int] = (0, 0)
    too_few_seeds: bool = False


@dataclass(frozen=True, kw_only=True)
class Comparison:
    gate: Gate
    findings: Sequence[Finding]
    notes: Sequence[str]

    @property
    def tripping(self) -> list[Finding]:
        return [f for f in self.findings if f.verdict in self.gate.tripping_verdicts]


@dataclass(frozen=True)
class _Values:
    """A quantity that both sides have, by seed."""

    finding: Finding
    base: dict[int, float]
    new: dict[int, float]
    pair: Pair

    @property
    def weight(self) -> int:
        """Its share of the false-alarm rate. A parameter count needs none if all seeds agree."""
        constant = all(len(set(side.values())) == 1 for side in (self.base, self.new))
        quantity = str(self.finding.quantity)
        return 0 if quantity == "parameters" and constant else WEIGHTS[quantity]


def parse_tolerances(texts: Sequence[str]) -> dict[str, float | None]:
    """Parse `0.1` or `10%` for all quantities, and `parameters=20%` or `certified=off` for one."""
    tolerances: dict[str, float | None] = dict.fromkeys(WEIGHTS, DEFAULT_TOLERANCE)
    for text in sorted(texts, key=lambda text: "=" in text):
        name, _, amount = (part.strip() for part in text.lower().rpartition("="))
        name = {"params": "parameters"}.get(name, name)
        if name and name not in WEIGHTS:
            hint = suggest(name, WEIGHTS) or f" Expected one of: {', '.join(WEIGHTS)}."
            raise InputError(f'--tolerance {text}: unknown quantity "{name}".{hint}')
        try:
            value = float(amount.removesuffix("%")) / (100 if amount.endswith("%") else 1)
        except ValueError:
            value = math.nan
        if amount != "off" and not -1 < value < math.inf:
            raise InputError(f"--tolerance {text}: expected a share such as 0.05 or 5%, or off")
        if value >= 1 and not amount.endswith("%"):  # `10` would all but switch the gate off
            raise InputError(f"--tolerance {text}: write {value:g}% or, if meant, {value:.0%}")
        tolerances |= dict.fromkeys([name] if name else WEIGHTS, None if amount == "off" else value)
    return tolerances


def compare(pairs: Sequence[Pair], gate: Gate) -> Comparison:
    known = {name for pair in pairs for record in pair.base for name in record.metrics}
    if (metric := gate.metric) and metric not in known:
        raise InputError(f'--metric: no base record has "{metric}".{suggest(metric, known)}')
    items = [item for pair in pairs for item in _examine(pair, gate)]
    # Bonferroni's inequality, with weights: it holds however the figures depend on each other.
    total = sum(item.weight for item in items if isinstance(item, _Values))
    findings = [_judge(i, gate, total) if isinstance(i, _Values) else i for i in items]
    notes = list(dict.fromkeys(note for pair in pairs for note in remarks(pair)))
    comparison = Comparison(gate=gate, findings=findings, notes=notes)
    if not comparison.tripping and not any(isinstance(item, _Values) for item in items):
        raise InputError("nothing can be compared: no cell has a result on both sides")
    return comparison


def _examine(pair: Pair, gate: Gate) -> Iterator[Finding | _Values]:
    base, new = ([r for r in side if r.status == "ok"] for side in (pair.base, pair.new))
    cell = Finding(
        dataset=pair.dataset, model=pair.model, verdict="ok", seeds=(len(base), len(new))
    )
    if failure := next((record for record in pair.new if record.failed), None):
        causes = (f"{b.name}: {b.reason}" for b in failure.bounds if b.status == "failed")
        reason = f"seed {failure.seed}: {failure.reason or next(causes, 'no reason recorded')}"
        yield replace(cell, verdict="failed", reason=reason)
    elif lost := next((r for r in pair.new if r.stale and r.stale.status != "left"), None):
        assert lost.stale
        verdict: Verdict = "failed" if lost.stale.status == "failed" else "missing"
        yield replace(cell, verdict=verdict, reason=f"seed {lost.seed}: {lost.stale}")
    elif len(new) < len(base):
        yield replace(cell, verdict="missing", reason=_absence(pair, len(base), len(new)))
    elif not base:
        reason = "the base has no result" if new else "neither side has a result"
        yield replace(cell, verdict="new" if new else "skipped", reason=reason)
    if not (base and new):
        return

    metric = gate.metric or base[0].rank_by
    if gate.tolerances.get("error") is not None:
        check_scoring(pair, metric)
    readers: dict[str, Callable[[Record], float | None]] = {
        "error": lambda record: record.metrics.get(metric),
        "parameters": lambda record: record.parameters,
        "certified": _certified,
    }
    for quantity, read in readers.items():
        if gate.tolerances.get(quantity) is None:
            continue
        finding = replace(cell, quantity=quantity, metric=metric if quantity == "error" else None)
        old, now = ({r.seed: v for r in s if (v := read(r)) is not None} for s in (base, new))
        if min([0, *old.values(), *now.values()]) < 0:
            raise InputError(f"{pair.dataset} / {pair.model}: a negative {quantity} has no ratio")
        unstated = (r.brought and r.parameters is None for r in (*base, *new))
        if quantity == "parameters" and any(unstated):
            yield replace(finding, verdict="skipped", reason="the number of parameters is unknown")
        elif old and len(now) < min(len(old), len(new)):
            reason = f"no {finding.metric or quantity} figure"
            yield replace(finding, verdict="missing", reason=reason)
        elif old:
            if quantity == "certified":
                _check_confidence(pair)
            yield _Values(replace(finding, seeds=(len(old), len(now))), old, now, pair)
        elif quantity == "error":
            yield replace(finding, verdict="skipped", reason=f"the base has no {metric}")


def _absence(pair: Pair, before: int, now: int) -> str:
    if skipped := next((record for record in pair.new if record.status == "skipped"), None):
        return f"now skipped: {skipped.reason}"
    return f"{now} of {before} seeds have a result" if now else "it has no result"


def _certified(record: Record) -> float | None:
    log10 = upheld(record.certificate)
    return None if log10 is None else 10 ** min(log10, 0)  # the loss is at most 1


def _check_confidence(pair: Pair) -> None:
    deltas = {r.certificate.delta or 0 for r in (*pair.base, *pair.new) if r.certificate}
    if len(deltas) > 1:
        raise InputError(
            f"the certificates of {pair.dataset} / {pair.model} have different `delta` "
            f"({min(deltas):g} and {max(deltas):g}). Use one, or --tolerance certified=off."
        )


def _test_noise(figures: _Values, alpha: float) -> float:
    """The rise in ln(error) that chance explains if the sides were scored on different samples."""
    pair, metric = figures.pair, figures.finding.metric
    if metric is None or same_test(pair.base, pair.new):
        return 0.0
    base, new = ([r for r in side if metric in r.metrics] for side in (pair.base, pair.new))
    old, now = (sampling_margins(side, metric, alpha) for side in (base, new))
    if old is None or now is None:
        raise InputError(
            f"the sides of {pair.dataset} / {pair.model} were scored on different test samples, "
            f"and {metric} has no standard error there. Choose another --metric, or --tolerance "
            "error=off."
        )
    return max(combined(now, old.inverse()))


def _judge(figures: _Values, gate: Gate, total_weight: int) -> Finding:
    allowed = math.log1p(gate.tolerances[str(figures.finding.quantity)] or 0)
    alpha = gate.false_alarms * figures.weight / total_weight if figures.weight else 0.5
    singly = _WORST_SEED_SHARE * (figures.finding.quantity == "error" and len(figures.new) > 1)
    found = rise(figures.base, figures.new, alpha * (1 - singly))
    tests = _test_noise(figures, alpha * (1 - singly))
    margin = math.hypot(found.margin, tests) if figures.weight else 0.0
    verdict: Verdict = "ok"
    if found.estimate > allowed + 1e-9:
        verdict = "worse" if found.estimate > allowed + margin else "unclear"
    elif found.estimate < -abs(allowed) - margin - 1e-9:
        verdict = "better"
    reason = None
    if singly and verdict != "worse":
        most = worst_expected(figures.base, len(figures.new), alpha * singly)
        most *= math.exp(min(allowed + tests, 700))
        if above := [seed for seed, value in figures.new.items() if value > most]:
            verdict, worst = "worse", max(above, key=figures.new.__getitem__)
            reason = (
                f"{len(above)} of {len(figures.new)} seeds are above {number(most)}, the most that "
                f"the base's spread explains. Seed {worst} has {number(figures.new[worst])}"
            )
    return replace(
        figures.finding,
        verdict=verdict,
        reason=reason,
        base=geometric_mean(figures.base),
        new=geometric_mean(figures.new),
        change=math.expm1(min(found.estimate, 700)),
        limit=math.expm1(min(allowed + margin, 700)),
        too_few_seeds=bool(figures.weight) and not found.measured,
    )
