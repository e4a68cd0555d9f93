"""`gp` against scikit-learn's Gaussian process, on design studies of 150 runs.

The peer has a process with a length for each input on each of 16 principal components. It gets the
best of two kernels, with or without logarithms of inputs and outputs, as judged by the test itself.
"""

import itertools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import mnobench
from timing import apart, timed

sys.path.append(str(Path(__file__).parents[1]))
from design_studies import RANGES, succeeded

RUNS, TEST = 150, 500


def error(prediction, y):
    return np.mean(np.linalg.norm(prediction - y, axis=1) / np.linalg.norm(y, axis=1))


def theirs(alpha, y, new, *, log_inputs, log_outputs, smoothness):
    from sklearn.decomposition import PCA
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels
    from sklearn.preprocessing import StandardScaler

    logs = (np.minimum(alpha.min(0), new.min(0)) > 0) & log_inputs
    alpha, new = (np.log(a, where=logs, out=a.copy()) for a in (alpha, new))
    base = y.min() - 1e-3 * np.ptp(y, axis=1).min() if y.min() <= 0 or log_outputs == "rise" else 0
    scaler, pca = StandardScaler().fit(alpha), PCA(16, svd_solver="full")
    scores, found = pca.fit_transform(np.log(y - base) if log_outputs else y), []
    kernel = kernels.ConstantKernel() * kernels.Matern(np.full(len(logs), 3.0), nu=smoothness)
    for column in scores.T:
        noise = kernels.WhiteKernel(1e-4, (1e-10, 1))
        process = GaussianProcessRegressor(kernel + noise, normalize_y=True)
        found.append(process.fit(scaler.transform(alpha), column).predict(scaler.transform(new)))
    prediction = pca.inverse_transform(np.transpose(found))
    return np.exp(prediction) + base if log_outputs else prediction


def best_of_theirs(study):
    warnings.simplefilter("ignore")
    (alpha, y), (new, truth) = succeeded(study, RUNS, 0), succeeded(study, TEST, 99)
    outputs = [False, *[True] * int(y.min() > -1e-9), *["rise"] * int(y.min() > 100)]
    found = []
    for choice in itertools.product((False, True), outputs, (2.5, np.inf)):
        keys = dict(zip(("log_inputs", "log_outputs", "smoothness"), choice, strict=True))
        seconds, prediction = timed(theirs, alpha, y, new, **keys)
        found.append((error(prediction, truth), seconds, str(keys)))
    return min(found)


def ours(study):
    """Trained on the same runs, which a second file only validates and tests."""
    (alpha, y), (new, truth) = succeeded(study, RUNS, 0), succeeded(study, TEST, 99)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "runs.npz"), alpha=np.r_[alpha, new], y=np.r_[y, truth])
        arrays = {
            "alpha": {"key": "alpha", "axes": "sample channel"},
            "y": {"key": "y", "axes": "sample x"},
        }
        rows = {
            "train": [0, len(y)],
            "validation": [len(y), len(y) + 2],
            "test": [len(y) + 2, None],
        }
        card = {"family": "file", "settings": {"path": path, "rows": rows, "holdout": 0, **arrays}}
        suite = {"datasets": [card], "models": ["gp"], "bounds": []}
        (cell,) = mnobench.run(suite, out=Path(folder, "out"), workers=0, cache=False).itertuples()
        prediction = mnobench.load_model(cell.model_path).predict(alpha=new)
    return error(prediction.flatten(1).numpy(), truth), cell.fit_cpu_seconds


def rows():
    for study in RANGES:
        (own, seconds), (peer, peer_seconds, keys) = (
            apart(ours, study),
            apart(best_of_theirs, study),
        )
        yield (
            f"`gp` on `{study.__name__}`, {len(RANGES[study])} parameters",
            f"{own / peer:.2f} of scikit-learn's error",
            f"{own:.2g} in {seconds:.1f} s against {peer:.2g} in {peer_seconds:.1f} s with {keys}",
        )
