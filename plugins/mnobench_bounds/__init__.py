"""Bound estimators."""

from mnobench import Component, hookimpl
from mnobench_bounds import kernels

_COMPONENTS = {
    "holdout": ("holdout:Holdout", "A certificate for any model, from held-out operators."),
    "covering": ("covering:Covering", "[WS] Lemma 4.3 with a cover of the parameters."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="bound", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ] + kernels.COMPONENTS
