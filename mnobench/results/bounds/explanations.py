"""Explains a bound in words: its claim, its terms, and the term that loosens it most."""

import math
import re
from collections.abc import Iterator

from mnobench.results.bounds.verdict import verdict
from mnobench.results.text import magnitude, number, upper_limit
from mnobench.storage.records import BoundRecord

_LOSSES = {
    "clipped_rel_l2": "relative L2 error, capped at 1,",
    "floored_rel_l2": "relative L2 error, capped at 1 and with a floor under small targets,",
    "rel_l2": "relative L2 error",
    "clipped_mse": "squared error",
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
    "noise": "It is below the measurement, by no more than chance explains.",
}
_ADDENDS = {
    "mean": "the mean loss on the held-out samples",
    "train": "the loss on the training samples, times the theorem's factor",
    "slack": "the margin for sampling error",
    "complexity": "the penalty for the size of the model class",
    "log10_complexity": "the penalty for the size of the model class",
    "confidence": "the penalty for the confidence level",
    "resolution": "the error of rounding the model to a finite cover",
    "approximation": "the error of the best model in the class",
    "noise": "the penalty for noise on the targets",
    "cross": "the cross term of noise and rounding",
    "sketch": "the error of the sketch relative to the full kernel",
    "ridge": "the bias of the ridge penalty",
    "gap": "how far the fit is from the exact minimiser",
}
_FACTS = {
    "n": "the number of independent samples that it rests on",
    "cost": "the penalty, in nats, for choices that depend on the data",
    "zero_predictor": "the loss of predicting zero, which a useful bound is below",
    "share": "the share of cases that it covers",
    "coverage": "the share of cases that lie within the band",
    "nats": "the length of the model's code",
    "nats_at_least": "a lower limit on the length of the model's code",
    "weights": "the number of weights",
    "non_zero": "the number of weights that are not zero",
    "prior_loss": "the loss of the prior model",
    "KL": "the divergence of the posterior from the prior",
    "ln_density_ratio": "the posterior's density over the prior's, at the drawn model",
    "directions": "the dimension of the subspace that the posterior moves in",
    "sigma0": "the spread of the prior",
    r"limit\[.*\]": "the limit for that group",
    r"n\[.*\]": "the held-out samples in that group",
}
# A plugin may use these symbols differently, so they explain only the shipped bounds.
_SYMBOLS = {
    "D": "the number of parameters",
    "k": "the number of parameters that are not zero",
    "B": "the largest possible loss",
    "J": "the Lipschitz constant of the loss",
    "K_.*": "the non-zero parameters of that network",
    "ln_kappa": "the limit on each parameter's size",
    "ln_Lambda": "how far the output can move with the parameters",
    "ln_T": "how far the output can move with the parameters",
    "ln_out_.*": "the theorem's limit on that network's output",
    "ln_lip_.*": "the theorem's limit on that network's slope",
    "reached_out_.*": "the output that the trained network reaches",
    "reached_lip_.*": "the slope that the trained network reaches",
    "ln_G": "the factor for layers that widen",
    "ln_ratio": "the weights' norms, raised to the Sobolev order",
    "ln_det_term": "the factor from the weights' determinants",
    "ln_activations": "the growth of the Sobolev norm through the activations",
    "ln_window": "the Sobolev norm of the window",
    "ln_head": "the norm of the last layer",
    "ln_ball": "the complexity of the Sobolev unit ball",
    "ln_rounding": "the penalty for rounding the trained norm up",
    "ln_sobolev_norm": "the limit on the network's Sobolev norm",
    "ln_lower_layers": "the complexity of the layers below the split",
    "ln_upper_layers": "the growth through the layers above the split",
    "ln_split_.*": "the bound with that many Koopman layers",
    "split": "the number of Koopman layers that was chosen",
    "rho": "the radius of the ball of functions that holds the model",
    "norm": "the model's norm",
    "last_norm": "the norm of the last layer",
    "kappa": "the largest value of the kernel",
    "trace_M": "the trace of the matrix that mixes the outputs",
    "norm_M": "the norm of the matrix that mixes the outputs",
    "lam": "the ridge penalty",
    "c": "the constant of the sketch",
    "d_n": "the kernel's statistical dimension",
    "delta_n_sq": "the kernel's squared critical radius",
    "e_S": "the part of the kernel that the sketch misses",
    "isometry_defect": "how far the sketch is from keeping lengths",
    "pf_norm": "the norm of the Perron-Frobenius operator",
    "tau": "the ridge penalty used in that norm",
    "eq16_printed": "equation 16 as the paper prints it",
}
_NORMS = {
    "ln_norms": "the product of the layers' norms",
    "ln_inputs": "the size of the inputs",
    "ln_outputs": "the factor for the number of outputs",
    "ln_depth": "the factor for the depth",
    "ln_rank": "the layers' row norms over their spectral norms",
    "ln_lipschitz": "the Lipschitz constant of the loss",
    "ln_chaining": "the factor from Dudley's integral",
}
_NOT_FACTORS = re.compile("ln_split_.*|ln_sobolev_norm")


def _about(bound: BoundRecord, term: str) -> str | None:
    papers = (bound.source or "").startswith(("[WS]", "[MDNP]")) or bound.name.startswith(
        ("frobenius", "spectral", "koopman-split")
    )
    known = _ADDENDS | _FACTS | (_SYMBOLS | _NORMS if papers else {})
    return next((words for name, words in known.items() if re.fullmatch(name, term)), None)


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
    facts = {
        "risk": f"the mean {loss} {where} is at most its value",
        "excess_risk": f"the mean {loss} {where} exceeds that of the best comparable "
        "function by at most its value",
        "quantile": f"the {loss} of {share:g}% of {samples} is at most its value",
        "miss": f"the share of {samples} that the band misses is at most its value",
        "rademacher": f"the Rademacher complexity of the models' {'losses' if name else 'outputs'}"
        ", which is how well they could fit random signs, is at most its value",
    }
    fact = facts.get(
        bound.quantity or "", f"{bound.quantity or 'its quantity'} is at most its value"
    )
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
    logs = {
        name: value if name.startswith("log10_") else math.log10(value)
        for name, value in bound.terms.items()
        if name in _ADDENDS and (value > 0 or name.startswith("log10_"))
    }
    found = {name.removeprefix("log10_"): 10 ** min(v - total, 1) for name, v in logs.items()}
    # An excess risk records the training loss too, but does not add it.
    sums = (found, {name: share for name, share in found.items() if name != "train"})
    return next((s for s in sums if math.isclose(sum(s.values()), 1, abs_tol=1e-3)), {})


def factors(bound: BoundRecord) -> dict[str, float]:
    """The decimal logarithm of each factor. Empty unless they really multiply to the value."""
    found = {
        name.removeprefix("ln_"): value / math.log(10)
        for name, value in bound.terms.items()
        if name.startswith("ln_") and not _NOT_FACTORS.fullmatch(name)
    }
    whole = math.isclose(sum(found.values()), bound.log10_value or 0, abs_tol=1e-3)
    return found if whole else {}


def findings(bound: BoundRecord) -> Iterator[str]:
    """Sentences on one model's bound: its value against the measurement, and what loosens it."""
    said = f"The value is {upper_limit(bound.log10_value)}"
    if bound.measured is not None and bound.log10_tightness is not None:
        said += (
            f", or {magnitude(bound.log10_tightness)} times the measured {number(bound.measured)}"
        )
    yield f"{said}."
    if words := _VERDICTS.get(verdict(bound)):
        yield words
    if term := bound.dominant:
        name = term.removeprefix("log10_").removeprefix("ln_")
        size = ""
        if (share := shares(bound).get(name)) is not None:
            size = f" It is {100 * share:.3g}% of the value."
        elif (factor := factors(bound).get(name)) is not None:
            size = f" It is a factor of {magnitude(factor)}."
        words = _about(bound, term)
        yield f"The term that loosens it most is {name}{f': {words}' if words else ''}.{size}"
