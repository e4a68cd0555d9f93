"""How often the interval and the band of `folds` hold, over 100 simulated studies of 150 runs."""

import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import mnobench
from mnobench.results.store import read_folders
from mnobench.results.uncertainty.noise import sampling_margins

sys.path.append(str(Path(__file__).parents[1]))
from design_studies import epidemic, oscillator, plate, reactor, solved, succeeded

STUDIES, REPEATS, RUNS, TEST = (plate, oscillator, epidemic, reactor), 25, 150, 1000


def trial(study, seed, new, truth):
    """Where the true errors lie against the interval, and the band's coverage and half-width."""

    def error(model):
        found = model.predict(alpha=new).flatten(1).numpy()
        return np.mean(np.linalg.norm(found - truth, axis=1) / np.linalg.norm(truth, axis=1))

    alpha, y = solved(study, RUNS, seed)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "runs.npz"), alpha=alpha, y=y.reshape(RUNS, -1))
        settings = {
            "path": path,
            "alpha": {"key": "alpha", "axes": "sample channel"},
            "y": {"key": "y", "axes": "sample x"},
            "missing": "drop",
            "independent": True,
        }
        suite = {"datasets": [{"family": "file", "settings": settings, "folds": 5}]}
        mnobench.run(suite | {"models": ["gp"]}, out=Path(folder, "out"), workers=0, cache=False)
        (record,) = read_folders([Path(folder, "out")])
        saved = mnobench.load_model(record.model_path)
    least, most = sampling_margins([record], "rel_l2").around(estimate := record.metrics["rel_l2"])
    folds, last = np.mean([error(replace(saved, model=m)) for m in saved._folds]), error(saved)
    low, high = (end.flatten(1).numpy() for end in saved.band(alpha=new))
    covered = ((low <= truth) & (truth <= high)).all(1).mean()
    width = np.median((high - low).max(1) / 2 / abs(truth).max(1))
    return (
        least <= folds <= most,
        least <= last <= most,
        last <= most,
        last / estimate,
        covered,
        width,
    )


def rows():
    warnings.simplefilter("ignore")
    every = []
    for study in STUDIES:
        test = succeeded(study, TEST, 10**6)
        every += (own := [trial(study, seed, *test) for seed in range(200, 200 + REPEATS)])
        yield summary(f"`{study.__name__}`", own)
    yield summary("all four", every)


def summary(name, trials):
    folds, last, below, _, covered, _ = np.mean(trials, 0)
    *_, ratio, _, width = np.median(trials, 0)
    return (
        f"`folds` on {name}",
        f"the band covers {covered:.3f}, with a half-width of {width:.3f} of the peak",
        f"the interval holds the folds' true error {folds:.2f}, and the saved model's {last:.2f}, "
        f"which is {ratio:.2f} of the estimate and under the upper end {below:.2f}",
    )
