"""Operator families that are generated on demand."""

from mnobench import Component, hookimpl

_COMPONENTS = {
    "green": ("green:Green", "Poisson problems on intervals of varying length."),
    "heat-burgers": (
        "heat_burgers:HeatBurgers",
        "Heat and Burgers equations of varying viscosity.",
    ),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="family", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ]
