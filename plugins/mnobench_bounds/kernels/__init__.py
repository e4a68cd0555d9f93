"""Bounds on kernel machines."""

from mnobench import Component

_BOUNDS = {
    "sketch": ("sketch:SketchBound", "Adapted from [MDNP] Corollary 1: a sketch's excess risk."),
    "perron-frobenius": (
        "perron_frobenius:PerronFrobenius",
        "Adapted from [MDNP] Proposition 1, for frozen inner layers too.",
    ),
}

_FORMULAS = {
    "critical_radius": ("corollary", "The critical radius and statistical dimension."),
    "sketch_excess": ("corollary", "[MDNP] Corollary 1, as printed and sharpened."),
    "sketch_check": ("satisfiability", "Whether a sketch is satisfiable, and what it loses."),
    "perron_frobenius": ("proposition", "[MDNP] equations (14), (16) and (17) on a sample."),
}

COMPONENTS = [
    Component(kind="bound", name=name, target=f"{__name__}.{target}", summary=summary)
    for name, (target, summary) in _BOUNDS.items()
] + [
    Component(kind="formula", name=name, target=f"{__name__}.{module}:{name}", summary=summary)
    for name, (module, summary) in _FORMULAS.items()
]
