"""The units of a file change no result."""

import numpy as np
import pytest
import yaml

import mnobench
from support import WITHOUT_EXAMPLES, narrow

LINE = {"axes": "sample x"}


@pytest.fixture
def errors(cli, tmp_path, save):
    def run(models, *, size=1.0, start=0.0):
        rng, x = np.random.default_rng(0), np.arange(16.0)
        f = rng.normal(size=(60, 3)) @ np.sin(np.arange(1, 4)[:, None] * x / 5)
        save("d.npz", f=f * size, p=f.cumsum(1) * size, x=start + x)
        settings = {"path": "d.npz", "u": {"key": "f", **LINE}, "y": {"key": "p", **LINE}}
        card = {"name": "d", "family": "file", "settings": settings}
        suite = {"datasets": [card], "models": [narrow(name, 8) for name in models], "bounds": []}
        suite["training"] = {"steps": 10, "batch": 16, "checks": 1}
        (tmp_path / "s.yaml").write_text(yaml.dump(suite))
        status, _, log = cli("run", "s.yaml", "--workers", 0, "--out", "out")
        assert status == 0, log
        return mnobench.load("out").set_index("model").rel_l2[models].tolist()

    return run


def test_sizes_and_origins(errors):
    models = WITHOUT_EXAMPLES
    plain = errors(models)
    for units in ({"size": 2.0**-90}, {"size": 2.0**80}, {"start": 1.6e9}):
        assert errors(models, **units) == pytest.approx(plain, rel=0.02, abs=1e-5), units
