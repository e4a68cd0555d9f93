"""Explains a bound in words: its claim, its terms, and the term that loosens it most."""

import math
from collections.abc import Iterator

from mnobench.results.bounds.verdict import is_weak, verdict, zero_loss
from mnobench.results.components import estimator_of
from mnobench.results.text import magnitude, number, upper_limit
from mnobench.storage.records import BoundRecord

_LOSSES = {
    "clipped_rel_l2": "relative L2 error, capped at 1,",
    "floored_rel_l2": "relative L2 error, capped at 1 and with a floor under small targets,",
    "rel_l2": "relative L2 error",
    "clipped_mse": "squared error",
    "standardised_huber": "Huber loss of the standardised outputs",
}
_OVER = {
    "": "on {}",
    "ood": "on operators outside the training range",
    "worst-group": "on the worst group of operators",
    "train": "on {}, at points like those of training,",
}
_VERDICTS = {
    "vacuous": "That is vacuous: it is no better than what holds without any proof.",
    "contradicted": "The test contradicts it, so one of its assumptions is false.",
    "noise": "The bound is below the measurement, by no more than chance explains.",
}
# Terms that any bound may use without explaining them. The first group adds up to its value.
_SUMMANDS = {
    "mean": "the mean loss on the held-out samples",
    "train": "the loss on the training samples, times the theorem's factor",
    "slack": "the margin for sampling error",
    "complexity": "the penalty for the size of the model class",
    "log10_complexity": "the penalty for the size of the model class",
    "confidence": "the penalty for the confidence level",
}
_COMMON_TERMS = _SUMMANDS | {
    "n": "the number of independent samples that it rests on",
    "cost": "the penalty, in nats, for choices that depend on the data",
    "zero_predictor": "the loss of predicting zero, which a useful bound is below",
    "share": "the share of cases that it covers",
    "coverage": "the share of cases that lie within the band",
    "share_of_peak": "the band's half-width, as a share of the prediction's largest value",
    "test_coverage": "the share of test cases that the band contained",
    "test_half_width": "how far the band reaches on each side, as a mean over the test",
    "test_mean_peak_error": "each function's largest error, as a mean over the test",
    "test": "the mean loss on the test",
}


def _about(bound: BoundRecord, term: str) -> str | None:
    own = estimator_of(bound).terms
    patterns = (name for name in own if name.endswith("*") and term.startswith(name[:-1]))
    name, in_group, _ = term.partition("[")
    common = _COMMON_TERMS.get(name)
    common = f"{common}, in that group" if common and in_group else common
    return own.get(term) or next(map(own.get, patterns), common)


def meaning(bound: BoundRecord, term: str) -> str:
    """Explain a term by its recorded name, which may start with `ln_` or `log10_`."""
    if (words := _about(bound, term)) is None:
        return "the bound's own documentation defines it"
    scales = {"ln": "the natural logarithm of ", "log10": "the decimal logarithm of "}
    return scales.get(term.partition("_")[0], "") + words


def claim(bound: BoundRecord, samples: str = "new samples") -> str:
    name, _, over = (bound.loss or "").partition("@")
    loss = _LOSSES.get(name, f"loss {name}")
    where = _OVER[over].format(samples) if over in _OVER else f"over {over}"
    share = 100 * (bound.share or 0)
    limit = f"at most {upper_limit(bound.log10_value)}"
    facts = {
        "risk": f"the mean {loss} {where} is {limit}",
        "excess_risk": f"the mean {loss} {where} exceeds that of the best comparable "
        f"function by {limit}",
        "quantile": f"the {loss} of {share:g}% of {samples} is {limit}",
        "miss": f"the share of {samples} that the band misses is {limit}",
        "rademacher": f"the Rademacher complexity of the models' {'losses' if name else 'outputs'}"
        f", which is how well they could fit random signs, is {limit}",
    }
    fact = facts.get(bound.quantity or "", f"{bound.quantity or 'its quantity'} is {limit}")
    if bound.kind == "certificate":
        chance = f"{100 * (1 - bound.delta):g}%" if bound.delta else "the suite's"
        said = f"With {chance} confidence, {fact}."
    elif bound.kind == "expectation":
        said = f"On average over training sets, {fact}."
    elif bound.kind == "calculator":
        said = "It evaluates a formula at these sizes, and claims nothing about the model."
    else:
        said = f"It guarantees nothing about the error, and says only that {fact}."
    return said + " It is about another predictor than the one scored." * (not bound.own_model)


def shares(bound: BoundRecord) -> dict[str, float]:
    """Each additive term's share of the bound. Empty unless the terms add up to its value."""
    total = bound.log10_value or 0
    summands = {*_SUMMANDS, *(n for n in estimator_of(bound).parts if not n.startswith("ln_"))}
    logs = {
        name: value if name.startswith("log10_") else math.log10(value)
        for name, value in bound.terms.items()
        if name in summands and (value > 0 or name.startswith("log10_"))
    }
    found = {name.removeprefix("log10_"): 10 ** min(v - total, 1) for name, v in logs.items()}
    # An excess risk records the training loss too, but does not add it.
    sums = (found, {name: share for name, share in found.items() if name != "train"})
    return next((s for s in sums if math.isclose(sum(s.values()), 1, abs_tol=1e-3)), {})


def factors(bound: BoundRecord) -> dict[str, float]:
    """The decimal logarithm of each factor. Empty unless they really multiply to the value."""
    parts = estimator_of(bound).parts or bound.terms
    found = {
        name.removeprefix("ln_"): value / math.log(10)
        for name, value in bound.terms.items()
        if name.startswith("ln_") and name in parts
    }
    whole = math.isclose(sum(found.values()), bound.log10_value or 0, abs_tol=1e-3)
    return found if whole else {}


def band_width(bound: BoundRecord) -> Iterator[str]:
    """Sentences on how wide a band is."""
    terms = bound.terms
    if (share := terms.get("share_of_peak")) is not None:
        yield (
            f"The band reaches {number(100 * share)}% of a prediction's largest value to each side "
            "of it, or more where the folds' fits disagree."
        )
    if (half := terms.get("test_half_width")) is not None:
        said = f"On average over the test, the band reaches {number(half)} to each side"
        if (peak := terms.get("test_mean_peak_error")) is not None:
            said += f", and a function's largest error is {number(peak)}"
        yield f"{said}, in the data's own units."


def findings(bound: BoundRecord) -> Iterator[str]:
    """Sentences on one model's bound: its value against the measurement, and what loosens it."""
    said = f"The value is {upper_limit(bound.log10_value)}"
    if bound.measured is not None and bound.log10_tightness is not None:
        said += (
            f", or {magnitude(bound.log10_tightness)} times the measured {number(bound.measured)}"
        )
    yield from [*band_width(bound)] or [f"{said}."]  # a band's value is the same for every model
    if words := _VERDICTS.get(verdict(bound)):
        yield words
    if is_weak(bound):
        yield f"That is weak: predicting zero already gives {number(zero_loss(bound))}."
    if term := bound.dominant:
        name = term.removeprefix("log10_").removeprefix("ln_")
        size = ""
        if (share := shares(bound).get(name)) is not None:
            size = f" It is {100 * share:.3g}% of the value."
        elif (factor := factors(bound).get(name)) is not None:
            size = f" It is a factor of {magnitude(factor)}."
        words = _about(bound, term)
        yield f"The term that loosens it most is {name}{f': {words}' if words else ''}.{size}"
