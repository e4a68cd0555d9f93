"""`sketched-kernel` against scikit-learn's exact `KernelRidge`, with one kernel and one ridge."""

from mnobench.api import Features
from mnobench_families.heat_burgers import HeatBurgers
from timing import apart, fit, peak_megabytes, rel_l2, splits, timed

# The best of 42 settings for exact regression on 2,048 rows, by validation error.
ALPHA_LENGTH, U_LENGTH, RIDGE = 1.4, 8.0, 1e-3


def exact(rows):
    import torch
    from sklearn.kernel_ridge import KernelRidge

    family = HeatBurgers()
    train, validation, test = splits(family, rows // 16)
    features = Features(family.problem())
    features.calibrate(validation)
    lengths = torch.tensor([ALPHA_LENGTH] * features.alpha_size + [U_LENGTH] * features.u_size)

    def table(samples):
        return (features.alpha_u(samples.inputs) / lengths).flatten(0, 1).double().numpy()

    y = features.target(train.y).reshape(rows, -1).double().numpy()
    seconds, model = timed(KernelRidge(kernel="rbf", gamma=0.5, alpha=RIDGE).fit, table(train), y)
    raw = torch.from_numpy(model.predict(table(test))).float()
    return seconds, rel_l2(features.output(raw[..., None]), test.y)


def sketched(rows, settings):
    from mnobench_models.kernels.sketched import SketchedKernel

    architecture = SketchedKernel(
        alpha_kernel="gaussian",
        u_kernel="gaussian",
        alpha_length=ALPHA_LENGTH,
        u_length=U_LENGTH,
        ridge=RIDGE,
        **settings,
    )
    family = HeatBurgers()
    seconds, _, error = fit(architecture, family, splits(family, rows // 16))
    return seconds, error, peak_megabytes()


def rows():
    peer_seconds, peer_error = apart(exact, 20_000)
    for name, settings in (
        ("default sketch", {}),
        ("Nystrom", {"sketch": "nystrom", "size": 1024}),
    ):
        seconds, error, _ = apart(sketched, 20_000, settings)
        yield (
            f"`sketched-kernel` ({name}) against `KernelRidge`, 20,000 rows",
            f"{peer_seconds / seconds:.0f} times faster",
            f"error {peer_error:.4f} in {peer_seconds:.1f} s; {error:.4f} in {seconds:.2f} s",
        )
    seconds, error, megabytes = apart(sketched, 200_000, {})
    yield (
        "`sketched-kernel`, 200,000 rows",
        f"{megabytes / 1000:.2f} GB at most",
        f"error {error:.4f} in {seconds:.1f} s",
    )
