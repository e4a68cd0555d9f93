"""Kernel machines."""

from mnobench import Component
from mnobench.citations import MDNP

_ARCHITECTURES = {
    "kernel": ("exact:ExactKernel", "Exact vector-valued kernel regression on (alpha, u)."),
    "sketched-kernel": (
        "sketched:SketchedKernel",
        "Sketched kernel regression with robust and quantile losses ([MDNP] section 4.3).",
    ),
    "deep-vvrkhs": (
        "deep:DeepVVRKHS",
        "Kernel layers trained with the Perron-Frobenius penalty ([MDNP] section 5).",
    ),
}

COMPONENTS = [
    Component(
        kind="architecture",
        name=name,
        target=f"{__name__}.{target}",
        summary=summary,
        citations=[MDNP] if "[MDNP]" in summary else [],
    )
    for name, (target, summary) in _ARCHITECTURES.items()
]
