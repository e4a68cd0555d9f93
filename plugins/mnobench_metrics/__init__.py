"""Metrics."""

from mnobench import Citation, Component, hookimpl

_COMPONENTS = {
    "rel_l2": ("norms:RelL2", "Mean relative L2 error."),
    "mse": ("norms:MSE", "Mean squared error."),
    "max_error": ("norms:MaxError", "The largest absolute error anywhere."),
    "rmse": ("pointwise:RMSE", "Root mean squared error for each channel and time."),
    "nrmse": ("pointwise:NRMSE", "RMSE over the target's root mean square, as in PDEBench."),
    "vrmse": ("pointwise:VRMSE", "RMSE over the target's standard deviation, as in The Well."),
    "rrmse": ("pointwise:RRMSE", "RMSE over each target's spread in the test set; for tables."),
    "h1": ("sobolev:H1", "Relative error of the values and their first derivatives."),
    "fourier": ("spectral:Fourier", "RMSE in the low, middle and high wavenumbers."),
    "worst_operator": ("tails:WorstOperator", "Relative L2 error of the worst test operator."),
    "p95": ("tails:Percentile", "The 95th percentile of the relative L2 error."),
    "area_l2": ("norms:AreaL2", "Mean relative L2 error, with nodes weighted by their areas."),
    "scaled_l1": ("norms:ScaledL1", "Median relative L1 error of rescaled targets, as in CNO."),
    "rollout": ("rollouts:RolloutError", "Geometric mean over time of the relative L2 error."),
    "spectrum": ("rollouts:Spectrum", "Relative error of the time-averaged spatial spectrum."),
    "residual": ("physics:Residual", "How far the prediction is from obeying the equation."),
    "conservation": ("physics:Conservation", "Relative error of a conserved quantity."),
}
_MEANINGS = {
    "rel_l2": "the relative L2 error, averaged over the test functions",
    "mse": "the mean squared error",
    "rollout": "the geometric mean, over the steps of a rollout, of the mean relative L2 error",
}
_APEBENCH = Citation(
    key="koehler2024apebench",
    authors="Felix Koehler, Simon Niedermayr, Rüdiger Westermann, Nils Thuerey",
    title="APEBench: A Benchmark for Autoregressive Neural Emulators of PDEs",
    venue="Advances in Neural Information Processing Systems",
    year=2024,
)


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(
            kind="metric",
            name=name,
            target=f"{__name__}.{target}",
            summary=summary,
            citations=[_APEBENCH] if name == "rollout" else [],
            terms={name: _MEANINGS[name]} if name in _MEANINGS else {},
        )
        for name, (target, summary) in _COMPONENTS.items()
    ]
