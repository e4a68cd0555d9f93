"""Bound estimators, and the formulas behind them."""

from mnobench import Component, hookimpl
from mnobench_bounds.descriptions import DESCRIPTIONS

_BOUNDS = {
    "holdout": ("holdout:Holdout", "A certificate for any model, from held-out operators."),
    "holdout-ood": ("holdout:HoldoutOOD", "A held-out certificate for the shifted distribution."),
    "worst-group": ("holdout:WorstGroup", "A held-out certificate for the worst declared group."),
    "tolerance": ("tolerance:Tolerance", "An error that most new cases stay within."),
    "band": ("band:Bands", "A band around each prediction that contains most true functions."),
    "compression": ("compression:Compression", "A certificate by the length of a model's code."),
    "pac-bayes": ("pac_bayes:PacBayes", "A certificate that needs no held-out operators."),
    "covering": ("covering:Covering", "Adapted from [WS] Lemma 4.3, with a smaller cover."),
    "covering-printed": (
        "covering:PrintedCovering",
        "Adapted from [WS] Lemma 4.3, with the cover of Proposition 3.1.",
    ),
    "koopman": ("koopman:Koopman", "Adapted from [MDNP] Lemma 1, with every constant."),
    "koopman-split": (
        "koopman:KoopmanSplit",
        "Row sums and Koopman layers, in place of [MDNP] Theorem 1.",
    ),
    "frobenius": ("norms:Frobenius", "The product of Frobenius norms, for ReLU networks."),
    "spectral": ("norms:Spectral", "The product of spectral norms, for plain networks."),
    "sketch": (
        "kernels.sketch:SketchBound",
        "Adapted from [MDNP] Corollary 1: a sketch's excess risk.",
    ),
    "perron-frobenius": (
        "kernels.perron_frobenius:PerronFrobenius",
        "Adapted from [MDNP] Proposition 1, for frozen inner layers too.",
    ),
}

_FORMULAS = {
    "grid_round": ("logs", "A trained norm on the grid, and the nats that it costs."),
    "ws_network": ("printed", "[WS] Proposition 2.13: the cover of one network."),
    "ws_product": ("printed", "[WS] Proposition 3.1: the cover of the product class."),
    "param_cover": ("covers", "A cover of product networks that counts each parameter once."),
    "ws_gap": ("covers", "[WS] Lemma 4.3, on average and with high probability."),
    "ws_theorem": ("covers", "[WS] Theorem 3.5, term by term."),
    "ws_sizes": ("rates", "[WS] Theorem 2.8: network sizes for an accuracy."),
    "ws_entropy_rate": ("rates", "[WS] Corollary 3.6: metric entropy for an accuracy."),
    "ws_rate": ("rates", "[WS] Corollary 3.8: the rate in the number of operators."),
    "fractional": ("examples", "[WS] Example 2.4 on a cosine."),
    "green": ("examples", "[WS] Example 2.5: Green's function."),
    "burgers_sine": ("examples", "[WS] Example 2.6 from a sine."),
    "sobolev_kernel": ("sobolev", "The reproducing kernel of a Sobolev space."),
    "final_map": ("sobolev", "Sobolev norms of the Gaussian and window heads."),
    "weight_factor": ("sobolev", "The norm of a weight matrix's Koopman operator."),
    "activation_norm": ("activations", "The norm of an activation's Koopman operator."),
    "koopman_lemma": ("koopman", "[MDNP] Lemma 1 for given weights."),
    "koopman_split": ("koopman", "The bound `koopman-split` for given weights, at each split."),
    "norm_baselines": ("norms", "The Frobenius and spectral bounds for given weights."),
    "rademacher_risk": ("rademacher", "The risk bound from a Rademacher complexity."),
    "holdout": ("means", "Confidence limits from held-out losses."),
    "pac_bayes_draw": ("pac_bayes", "PAC-Bayes for one draw of the weights."),
    "pac_bayes_gibbs": ("pac_bayes", "PAC-Bayes for the randomised predictor."),
    "occam": ("pac_bayes", "The risk bound from a model's length in bits."),
}
_KERNEL_FORMULAS = {
    "critical_radius": ("corollary", "The critical radius and statistical dimension."),
    "sketch_excess": ("corollary", "[MDNP] Corollary 1, as printed and sharpened."),
    "sketch_check": ("satisfiability", "Whether a sketch is satisfiable, and what it loses."),
    "perron_frobenius": ("proposition", "[MDNP] equations (14), (16) and (17) on a sample."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    bounds = [
        Component(
            kind="bound",
            name=name,
            target=f"{__name__}.{target}",
            summary=summary,
            **DESCRIPTIONS.get(name, {}),
        )
        for name, (target, summary) in _BOUNDS.items()
    ]
    formulas = [
        Component(
            kind="formula", name=name, target=f"{__name__}.{folder}.{module}:{name}", summary=text
        )
        for folder, listed in (("formulas", _FORMULAS), ("kernels", _KERNEL_FORMULAS))
        for name, (module, text) in listed.items()
    ]
    return bounds + formulas
