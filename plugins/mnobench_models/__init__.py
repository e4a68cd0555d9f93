"""Registers the first-party architectures."""

from mnobench import Component, hookimpl
from mnobench_models.citations import CITATIONS

_COMPONENTS = {
    "mean": ("mean:Mean", "The mean training target: the error of learning nothing."),
    "mno": ("mno:MNO", "The multiple neural operator of [WS]."),
    "separable": ("separable:FullySeparable", "The fully separable class of [WS]."),
    "deeponet": ("deeponet:DeepONet", "DeepONet with (alpha, u) as one input."),
    "deeponet-blind": ("deeponet:BlindDeepONet", "DeepONet that ignores alpha."),
    "mionet": ("mno:MIONet", "MIONet, with one branch on alpha and one on u."),
    "prose": ("prose:Prose", "A transformer on u and on the symbols or numbers of alpha."),
    "fno": ("fno:FNO", "The Fourier neural operator of the neuraloperator package."),
    "koopman": ("koopman:Koopman", "The network of [MDNP], with injective smooth layers."),
    "mlp": ("mlp:Perceptron", "A plain ReLU network from the sensors to the output nodes."),
    "persistence": ("persistence:Persistence", "The input, unchanged: the baseline of rollouts."),
    "solver": ("solver:Solver", "The family's own numerical solver, on a coarser grid if asked."),
    "resnet": ("resnet:ResNet", "A dilated residual network of convolutions, in 1D to 3D."),
    "unet": ("unet:UNet", "A U-Net, in 1D to 3D."),
    "multigrid": ("multigrid:Multigrid", "V-cycles of gated convolutions, in 1D to 3D."),
    "ffno": ("ffno:FFNO", "The factorised Fourier neural operator."),
    "linear-no": ("linear_no:LinearNO", "Linear attention on each function's own mesh."),
    "transolver": ("transolver:Transolver", "Physics attention on each function's own mesh."),
    "pca-net": ("pca_net:PCANet", "A perceptron between principal components."),
    "in-context": ("examples:InContext", "A transformer that attends to example pairs."),
    "example-regression": (
        "examples:ExampleRegression",
        "A regression on example pairs, with a learnt prior.",
    ),
    "gino": ("gino:GINO", "The geometry-informed operator of the neuraloperator package."),
    "ensemble": ("ensemble:Ensemble", "The mean of several fits of another architecture."),
    "gp": ("kernels.gp:GP", "A Gaussian process that chooses its transforms, for few samples."),
    "transformed": (
        "transformed:Transformed",
        "Another architecture on the logarithm of the target, or the like.",
    ),
    "kernel": ("kernels.exact:ExactKernel", "Exact vector-valued kernel regression on (alpha, u)."),
    "sketched-kernel": (
        "kernels.sketched:SketchedKernel",
        "Sketched kernel regression with robust and quantile losses ([MDNP] section 4.3).",
    ),
    "deep-vvrkhs": (
        "kernels.deep:DeepVVRKHS",
        "Kernel layers trained with the Perron-Frobenius penalty ([MDNP] section 5).",
    ),
}
_PUBLISHED_AS = {"deeponet-blind": ["DeepONet without alpha"], "resnet": ["Dil"]}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(
            kind="architecture",
            name=name,
            target=f"{__name__}.{target}",
            summary=summary,
            citations=[CITATIONS[name]] if name in CITATIONS else [],
            published_as=_PUBLISHED_AS.get(name, []),
            baseline=name in ("mean", "persistence"),
        )
        for name, (target, summary) in _COMPONENTS.items()
    ]
