"""Measurements that need no peer."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import against_neuraloperator
from mnobench.data.dataset import Dataset
from mnobench.identity.cache import Cache
from mnobench.registry import Registry
from mnobench.scoring.answers import Answers
from mnobench.scoring.bounds import Bounder
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.metrics import score_test
from mnobench.suite.plan import make_plan
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_models.mno import MNO
from races import median, ours
from timing import apart, fit, peak_megabytes, splits, timed


def _fit_seconds(layout):
    return fit(MNO(), HeatBurgers(), splits(HeatBurgers(), points=layout), steps=400)[0]


def points():
    shared, own = apart(_fit_seconds, "shared"), apart(_fit_seconds, "iid")
    yield (
        "Per-function points against a shared grid",
        f"{own / shared:.1f} times the cost",
        f"{own:.1f} s and {shared:.1f} s for 400 steps",
    )


def _darcy_fit(precision, fold):
    keys = {"steps": 300, "loss": "h1", "batch": 4, "checks": 1, "precision": precision}
    return median(partial(ours, against_neuraloperator.CARD, "multigrid", None, fold=fold, **keys))


def bfloat16():
    for fold in (2, 1):
        usual, reduced = (apart(_darcy_fit, each, fold) for each in ("float32", "bfloat16"))
        yield (
            f"300 steps of `multigrid` with `fold: {fold}` on `fno-darcy` in bfloat16",
            f"{usual.seconds / reduced.seconds:.2f} times faster",
            f"{reduced.test:.4f} in {reduced.seconds:.1f} s against "
            f"{usual.test:.4f} in {usual.seconds:.1f} s",
        )


def _wall_seconds(count, selection):
    with tempfile.TemporaryDirectory() as out:
        options = [*selection, "--no-cache", "--workers", str(count)]
        start = time.perf_counter()
        command = [sys.executable, "-m", "mnobench", "run", "--out", out, *options]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def workers():
    for name, selection in (("`quick`", []), ("8 short cells", ["--model", "mno", "--seeds", "4"])):
        one, two = _wall_seconds(1, selection), _wall_seconds(2, selection)
        yield (
            f"Two workers against one, {name}",
            f"{one / two:.2f} times faster",
            f"{one:.1f} s and {two:.1f} s of wall time, start-up included",
        )


def _stage_costs(operators):
    sizes = {"n_test": operators, "n_holdout": operators, "n_u_test": 2}
    suite = {"datasets": [{"name": "heat-burgers", **sizes}], "models": "mno", "bounds": "holdout"}
    (cell,) = make_plan(suite, Registry.installed()).cells
    with tempfile.TemporaryDirectory() as folder:
        dataset = Dataset(cell.dataset, cell.seed, Cache(Path(folder)))
        model = Fitted(MNO().build(dataset.problem).eval())

        def draw(split):
            return timed(lambda: sum(map(len, dataset.split(split).blocks())))[0]

        for split in ("train", "validation", "ood"):
            draw(split)
        drawing = draw("test") + draw("holdout")
        scoring, memory = (
            timed(score_test, Answers(model), dataset, cell.metrics)[0],
            peak_megabytes(),
        )
        certifying = timed(Bounder(model, dataset, cell.delta).records, cell.bounds[0])
    return drawing, scoring, certifying[0], memory


def growth():
    few, many = apart(_stage_costs, 20_000), apart(_stage_costs, 200_000)
    names = ("time to draw", "time to score", "time to certify", "peak memory of scoring")
    for name, unit, small, large in zip(names, ("s", "s", "s", "MB"), few, many, strict=True):
        yield (
            f"Ten times the operators: {name}",
            f"{large / small:.2f} times",
            f"{small:.3g} {unit} for 20,000 and {large:.3g} {unit} for 200,000",
        )
