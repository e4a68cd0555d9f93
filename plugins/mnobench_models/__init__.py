"""Architectures."""

from mnobench import Component, hookimpl
from mnobench_models import kernels

_COMPONENTS = {
    "mean": ("mean:Mean", "The mean training target: the error of learning nothing."),
    "mno": ("mno:MNO", "The multiple neural operator of [WS]."),
    "deeponet": ("deeponet:DeepONet", "DeepONet with (alpha, u) as one input."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="architecture", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ] + kernels.COMPONENTS
