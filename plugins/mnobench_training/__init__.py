"""Training losses and optimizers."""

from mnobench import Citation, Component, hookimpl
from mnobench.hooks import Kind

_COMPONENTS: dict[Kind, dict[str, tuple[str, str]]] = {
    "loss": {
        "rel_l2": ("losses:RelL2", "Relative L2 error."),
        "mse": ("losses:MSE", "Mean squared error, over the variance of the targets."),
        "channel_rel_l2": ("losses:ChannelRelL2", "Relative L2 error, with all channels alike."),
        "h1": ("losses:H1", "Relative error of the values and their first derivatives."),
        "area_l2": ("losses:AreaL2", "Relative L2 error, with nodes weighted by their areas."),
        "residual": (
            "losses:Residual",
            "The residual of the family's equation. It reads no target.",
        ),
    },
    "optimizer": {
        "soap": ("optimizers:SOAP", "Adam in the eigenbasis of Shampoo's preconditioner."),
        "adam": ("optimizers:Adam", "A variant of AdamW: `soap` without its rotations."),
        "adamw": ("optimizers:AdamW", "torch's AdamW, with its default betas."),
    },
}
_SOAP = Citation(
    key="vyas2024soap",
    authors="Nikhil Vyas, Depen Morwani, Rosie Zhao, Mujin Kwun, Itai Shapira, "
    "David Brandfonbrener, Lucas Janson, Sham Kakade",
    title="SOAP: Improving and Stabilizing Shampoo using Adam",
    venue="arXiv:2409.11321",
    year=2024,
)


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(
            kind=kind,
            name=name,
            target=f"{__name__}.{target}",
            summary=summary,
            citations=[_SOAP] if name == "soap" else [],
        )
        for kind, named in _COMPONENTS.items()
        for name, (target, summary) in named.items()
    ]
