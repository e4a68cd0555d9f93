"""Metrics."""

from mnobench import Component, hookimpl

_COMPONENTS = {
    "rel_l2": ("norms:RelL2", "Mean relative L2 error."),
    "mse": ("norms:MSE", "Mean squared error."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="metric", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ]
