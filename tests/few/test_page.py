"""The page "I have 150 runs" leads to the true optimum of its example."""

import numpy as np
import onnxruntime
import pytest
from scipy.optimize import minimize

from testing.conftest import install  # noqa: F401
from testing.test_walkthroughs import follow  # noqa: F401


def test_from_a_file_to_the_optimum(follow):  # noqa: F811
    def peak(cooling, length):
        return 10 / np.tanh(cooling**0.5 * length) / cooling**0.5

    found = follow("few-samples.md")["python"]
    exact = minimize(lambda z: peak(*z) + z.sum(), [4, 2], bounds=[(1.2, 5.8), (0.6, 2.9)])
    assert found["best"].x == pytest.approx(exact.x, rel=0.02)
    assert found["low"].max() < peak(*found["best"].x) < found["high"].max()
    assert found["p"] > 0.05
    (y,) = onnxruntime.InferenceSession("fin.onnx").run(None, {"alpha": np.float32([[[3, 1, 10]]])})
    assert y.max() == pytest.approx(peak(3, 1), rel=0.01)
