"""What reports say about each bound: the meaning of its terms, and the works to cite.

Terms that any bound may have, such as `train`, `slack` and `n`, are explained by the report itself.
"""

from typing import Any

from mnobench import Citation


def _terms(parts: dict[str, str], others: dict[str, str]) -> dict[str, Any]:
    """`parts` are the terms that add up to the bound, or the logarithms of its factors."""
    return {"terms": parts | others, "parts": list(parts)}


_BETTING = Citation(
    key="waudbysmith2024estimating",
    authors="Ian Waudby-Smith, Aaditya Ramdas",
    title="Estimating means of bounded random variables by betting",
    venue="Journal of the Royal Statistical Society Series B 86(1)",
    year=2024,
    when={"method": "betting"},
)
_COVERING = _terms(
    {
        "resolution": "the error of rounding the model to a finite cover",
        "approximation": "the error of the best model in the class",
        "noise": "the penalty for noise on the targets",
        "cross": "the cross term of noise and rounding",
    },
    {
        "D": "the number of parameters",
        "k": "the number of parameters that are not zero",
        "K_*": "the non-zero parameters of that network",
        "ln_kappa": "the limit on each parameter's size",
        "ln_Lambda": "how far the output can move with the parameters",
        "ln_T": "how far the output can move with the parameters",
        "ln_out_*": "the theorem's limit on that network's output",
        "ln_lip_*": "the theorem's limit on that network's slope",
        "reached_out_*": "the output that the trained network reaches",
        "reached_lip_*": "the slope that the trained network reaches",
    },
)
_NETWORKS = _terms(
    {
        "ln_G": "the factor for layers that widen",
        "ln_ratio": "the weights' norms, raised to the Sobolev order",
        "ln_det_term": "the factor from the weights' determinants",
        "ln_activations": "the growth of the Sobolev norm through the activations",
        "ln_window": "the Sobolev norm of the window",
        "ln_head": "the norm of the last layer",
        "ln_ball": "the complexity of the Sobolev unit ball",
        "ln_rounding": "the penalty for rounding the trained norm up",
        "ln_lower_layers": "the complexity of the layers below the split",
        "ln_upper_layers": "the growth through the layers above the split",
        "ln_norms": "the product of the layers' norms",
        "ln_inputs": "the size of the inputs",
        "ln_outputs": "the factor for the number of outputs",
        "ln_depth": "the factor for the depth",
        "ln_rank": "the layers' row norms over their spectral norms",
        "ln_lipschitz": "the Lipschitz constant of the loss",
        "ln_chaining": "the factor from Dudley's integral",
    },
    {
        "J": "the Lipschitz constant of the loss",
        "ln_sobolev_norm": "the limit on the network's Sobolev norm",
        "ln_split_*": "the bound with that many Koopman layers",
        "split": "the number of Koopman layers that was chosen",
    },
)
_KERNELS = _terms(
    {
        "sketch": "the error of the sketch relative to the full kernel",
        "ridge": "the bias of the ridge penalty",
        "gap": "how far the fit is from the exact minimiser",
    },
    {
        "J": "the Lipschitz constant of the loss",
        "B": "the largest possible loss",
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
    },
)

DESCRIPTIONS: dict[str, dict[str, Any]] = {
    "holdout": {"citations": [_BETTING]},
    "worst-group": {
        "terms": {
            "limit[*": "the limit for that group",
            "n[*": "the held-out samples in that group",
        }
    },
    "compression": {
        "terms": {
            "nats": "the length of the model's code",
            "nats_at_least": "a lower limit on the length of the model's code",
            "weights": "the number of weights",
            "non_zero": "the number of weights that are not zero",
        }
    },
    "pac-bayes": {
        "terms": {
            "prior_loss": "the loss of the prior model",
            "KL": "the divergence of the posterior from the prior",
            "ln_density_ratio": "the posterior's density over the prior's, at the drawn model",
            "directions": "the dimension of the subspace that the posterior moves in",
            "sigma0": "the spread of the prior",
        }
    },
    **dict.fromkeys(("covering", "covering-printed"), _COVERING),
    **dict.fromkeys(("koopman", "koopman-split", "frobenius", "spectral"), _NETWORKS),
    **dict.fromkeys(("sketch", "perron-frobenius"), _KERNELS),
}
"""Further arguments of each bound's `Component`."""
