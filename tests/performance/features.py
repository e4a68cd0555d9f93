"""What each kind of task costs: beside a run without it, and at ten times its size.

Every figure is a whole `mnobench.run` without a cache, so it includes drawing the data, fitting,
scoring and writing the results.
"""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import xarray

import mnobench
from timing import apart, timed

CARD = {"name": "green", "n_test": 256, "n_holdout": 256, "training": {"steps": 100}}


def suite(card=(), model="mno", bounds=("holdout",)):
    return {"datasets": [CARD | dict(card)], "models": [model], "bounds": list(bounds)}


def rollouts(scale, _folder):
    sizes = {"name": "dynamics", "n_alpha": 32, "n_test": 32, "n_holdout": 32}
    card = sizes | {"rollout": {"horizon": 40 * scale, "training_horizon": 40}}
    return suite(card, "resnet"), suite(card, "persistence")


def examples(scale, _folder):
    """Either way, an operator has the same number of solved functions."""
    return suite({"context": 5 * scale}), suite({"n_u": 16 + 5 * scale})


def chosen(scale, _folder):
    return suite({"n_alpha": 64 * scale, "choose": "spread"}), suite({"n_alpha": 64 * scale})


def bands(scale, _folder):
    card = {"n_holdout": 2048 * scale}
    return suite(card, bounds=("holdout", "tolerance", "band")), suite(card)


def compression(scale, _folder):
    plain = suite() | {"parameters": 5000 * scale}
    quantised = suite({"training": {"steps": 100, "quantise": True}}, bounds=["compression"])
    return plain | quantised, plain


def meshes(scale, _folder):
    sizes = {"n_alpha": 32 * scale, "n_u": 4, "n_validation": 16, "n_test": 16, "n_holdout": 16}
    card = {"name": "shape-poisson", **sizes, "training": {"steps": 100, "batch": 16}}
    return suite(card, "transolver"), suite(card)


def netcdf(scale, folder):
    values = np.random.default_rng(0).random((2, 2000 * scale, 256), dtype=np.float32)
    arrays = dict(zip("uy", values, strict=True))
    np.savez(folder / "f.npz", **arrays)
    labelled = xarray.Dataset({key: (("sample", "x"), array) for key, array in arrays.items()})
    labelled.to_netcdf(folder / "f.nc", engine="h5netcdf")
    keys = {key: {"key": key, "axes": "sample x"} for key in arrays}
    cards = (
        {"family": "file", "settings": {"path": folder / f, **keys}} for f in ("f.nc", "f.npz")
    )
    return [{"datasets": [card], "models": ["mean"], "bounds": ["holdout"]} for card in cards]


def folds(scale, folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((150 * scale, 4)), columns=[*"abcd"])
    table["wood"] = rng.choice(["oak", "ash", "elm"], len(table))
    table["y"] = np.sin(3 * table.a) + table.b * table.c + (table.wood == "oak")
    table.to_excel(folder / "t.xlsx", index=False)
    card = {"family": "table", "settings": {"path": folder / "t.xlsx", "outputs": ["y"]}}
    return [{"datasets": [each], "models": ["gp"]} for each in (card | {"folds": 5}, card)]


def physics(scale, _folder):
    card = {"n_test": 256 * scale}
    return suite(card | {"test_noise": [0.01, 0.05]}) | {"metrics": ["residual"]}, suite(card)


def own_meshes(scale, folder):
    rng = np.random.default_rng(0)
    with h5py.File(folder / "f.h5", "w") as file:
        for number in range(40 * scale):
            xy = rng.random((rng.integers(200, 300), 2))
            phases = (
                3 * xy.sum(1) + rng.uniform(0, 7) - np.arange(rng.integers(10, 16))[:, None] / 9
            )
            file.create_group(str(number)).update(xy=xy, w=2 + np.sin(phases))
    y = {"key": "*/w", "axes": "sample t point", "points": "*/xy"}
    card = {"family": "file", "settings": {"path": folder / "f.h5", "y": y}, "rollout": {}}
    training = {"steps": 100, "batch": 16}
    return [
        {"datasets": [card], "models": [m], "training": training}
        for m in ("transolver", "persistence")
    ]


CASES = {
    rollouts: ("`resnet` on rollouts of 40 steps", "`persistence`"),
    examples: ("`context` of 5 examples", "`mno` told alpha"),
    chosen: ("`choose: spread` for 64 operators", "random operators"),
    bands: ("`tolerance` and `band` on 2,048 operators", "`holdout` alone"),
    compression: ("`quantise` and `compression` for 5,000 parameters", "a plain fit and `holdout`"),
    meshes: ("`transolver` on 32 meshes", "`mno` on a covering grid"),
    netcdf: ("A NetCDF file of 2,000 samples", "the same arrays as `.npz`"),
    folds: ("`gp` with 5 `folds` on a workbook of 150 rows", "one split"),
    physics: ("`residual` and two levels of `test_noise` on 256 operators", "a plain test"),
    own_meshes: ("`transolver` on 40 trajectories of unequal meshes and lengths", "`persistence`"),
}


def measure(case):
    """The seconds of the feature and of its baseline, and then of both at ten times the size."""
    seconds = []
    for scale in (1, 1, 10):  # the first round imports what the case needs
        with tempfile.TemporaryDirectory() as folder:
            for number, keys in enumerate(case(scale, Path(folder))):
                out = Path(folder, str(number))
                spent, cells = timed(mnobench.run, keys, out=out, workers=0, cache=False)
                assert (cells.status == "ok").all(), cells.reason
                seconds.append(spent)
    return seconds[2:]


def rows():
    for case, (name, baseline) in CASES.items():
        ours, theirs, large, theirs_large = apart(measure, case)
        yield (
            f"{name}, against {baseline}",
            f"{ours / theirs:.1f} times the cost; {large / ours:.1f} times as much at size x 10",
            f"{ours:.1f} s and {theirs:.1f} s; then {large:.1f} s and {theirs_large:.1f} s",
        )
