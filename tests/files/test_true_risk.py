"""Errors and certificates on files whose true risk is known, through the whole pipeline.

Every card says `independent: true`, whether or not that is so.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import mnobench
from known import KINDS, PAIRS, Case, flat, hard, make_case, materials, native, unlabelled
from mnobench import InputError
from mnobench.fitting.saved import SavedModel
from mnobench.results.bounds.verdict import is_contradicted
from mnobench.results.store import read_folders
from mnobench.scoring.function import Function
from mnobench_bounds.pac_bayes import PacBayes
from support import run

KERNEL = {"name": "kernel", "settings": {"search_rows": 64}, "bounds": ["holdout"]}
NETWORK = {"name": "mlp", "settings": {"width": 24}, "training": {"steps": 60, "batch": 64}}
REFUSED = {"three shared inputs", "three nearly shared inputs"}
DECLINED = {
    "a time series",
    "a shuffled time series",
    "half from standard states",
    "fixed operators",
    "shifted alpha",
    "binary fields",
}


def judged(record, case, model=None, subjects=()):
    """The test error is "low" or "fair". A certificate is "declined", "holds" or "fails"."""
    assert record.status == "ok" and not record.failed, record
    true, error = case.risk(model or record.model_path), record.metrics["rel_l2"]
    most = error + 3 * record.stderr.get("rel_l2", np.inf)
    found = {f"{record.model} test": "low" if most < true / 2 - 1e-5 else "fair"}
    for bound in record.bounds:
        outcome = "declined"
        if bound.status == "ok":
            risk = true if bound.own_model else case.risk(subjects.pop())
            outcome = "fails" if 10**bound.log10_value < risk or is_contradicted(bound) else "holds"
        found[f"{record.model} {bound.name}"] = outcome
    return found


def outcomes(case, folder, *, network=False):
    subjects = []

    @dataclass(frozen=True, kw_only=True)
    class Kept(PacBayes):
        def estimate(self, trial):
            bound = super().estimate(trial)
            subjects.append(SavedModel(model=bound.subject, problem=trial.problem))
            return bound

    bounds = ["holdout", {"name": "kl", "bound": "holdout", "settings": {"method": "kl"}}]
    bounds.append({"name": "pac-bayes", "bound": Kept})
    models = [KERNEL, *[NETWORK | {"bounds": bounds}] * network]
    suite = {"datasets": [case.dataset(folder, independent=True)], "models": models}
    try:
        records = run(suite, folder, cache=False)
    except InputError as error:
        assert "would be too low" in str(error)
        return {"kernel holdout": "refused"}
    return {k: v for record in records for k, v in judged(record, case, None, subjects).items()}


def two_cards(folder, old, new):
    (folder / "old").mkdir(), (folder / "new").mkdir()
    pairs = (("old", old), ("new", new))
    return [{"name": name} | case.dataset(folder / name, independent=True) for name, case in pairs]


def grown_file(rng, folder):
    """A saved model is scored on its own file, shuffled and with more samples."""
    arrays = unlabelled(flat(*hard(rng, 600)))
    old, new = (
        Case({key: values[rows] for key, values in arrays.items()}, hard, PAIRS)
        for rows in (slice(400), rng.permutation(600))
    )
    first, second = two_cards(folder, old, new)
    (record,) = run({"datasets": [first], "models": [KERNEL]}, folder / "a", cache=False)
    saved = mnobench.load_model(record.model_path)
    mnobench.evaluate(saved, second, name="kernel", out=folder / "b")
    return judged(read_folders([folder / "b"])[0], new, saved)


def own_loop(rng, folder):
    """A function that remembers the samples that it was given."""
    case = Case(unlabelled(flat(*hard(rng, 500))), hard, PAIRS)
    data = mnobench.dataset(case.dataset(folder, independent=True))
    train = data.samples("train")
    known, targets = train.inputs.u.flatten(1).numpy(), train.y.flatten(1).numpy()

    def predict(inputs):
        u = inputs.u.flatten(0, 1).flatten(1).numpy()
        return targets[((known**2).sum(1) - 2 * u @ known.T).argmin(1)].reshape(inputs.u.shape)

    mnobench.evaluate(predict, data, name="kernel", out=folder / "b")
    wrapped = SavedModel(model=Function(predict, data).model, problem=data.problem)
    return judged(read_folders([folder / "b"])[0], case, wrapped)


def transferred(old, new, folder):
    model = {"architecture": "mlp", "settings": {"width": 64}, "bounds": ["holdout"]}
    long = {"steps": 150, "batch": 128, "checks": 1}
    models = [
        model | {"name": "parent", "datasets": ["old"], "training": long, "bounds": []},
        model | {"name": "kernel", "datasets": ["new"], "start_from": "old/parent"},
    ]
    suite = {"datasets": two_cards(folder, old, new), "training": {"steps": 2, "lr": 1e-5}}
    return judged(run(suite | {"models": models}, folder, cache=False)[1], new)


def other_loads(rng, folder):
    """The parent had the child's operators, in another order and with other inputs."""
    alpha = rng.normal(size=(150, 8))
    old, new = (native(*materials(rng, 150, 4, a)) for a in (alpha, rng.permutation(alpha)))
    return transferred(Case(old, materials), Case(new, materials), folder)


def other_frames(rng, folder, shuffle=False):
    """The parent read other frames of the child's trajectories, whose ends no model can predict."""

    def frames(rng, n):
        start, end = 1e-3 * rng.normal(size=(n, 2, 16)), rng.normal(size=(n, 1, 16))
        return rng.normal(size=(n, 8)), np.concatenate([1 + start, end.repeat(3, 1)], 1)

    def sample(rng, n):
        marks, values = frames(rng, n)
        return (
            None,
            np.dstack([values[:, 0], marks.repeat(2, 1)])[:, None],
            values[:, None, 2::2].reshape(n, 1, -1),
        )

    marks, values = frames(rng, 200)
    arrays = {"frames": values, "marks": marks.repeat(2, 1)}
    y = {"key": "frames", "axes": "sample t x"}
    both = {"y": y, "u": [y, {"key": "marks", "axes": "sample x"}]}
    old = Case(arrays, sample, both | {"slice": {"t": [1, 4]}, "test": 0.45, "holdout": 0.02})
    order = rng.permutation(200) if shuffle else slice(None)
    arrays = {key: each[order] for key, each in arrays.items()}
    new = Case(arrays, sample, both | {"stride": {"t": 2}, "holdout": 0.4, "test": 0.3})
    return transferred(old, new, folder)


OUTSIDE = {
    "a saved model on a grown file": grown_file,
    "a loop of one's own": own_loop,
    "a parent with other loads": other_loads,
    "a parent on other frames": other_frames,
    "a parent on other frames of a shuffled copy": partial(other_frames, shuffle=True),
}


@pytest.mark.filterwarnings("ignore:.*outside the range")
@pytest.mark.parametrize("kind", KINDS)
def test_the_error_is_fair_and_a_certificate_holds_or_declines(kind, tmp_path):
    expected = {
        "kernel test": "fair",
        "kernel holdout": "declined" if kind in DECLINED else "holds",
    }
    expected = {"kernel holdout": "refused"} if kind in REFUSED else expected
    assert outcomes(make_case(kind), tmp_path) == expected


@pytest.mark.filterwarnings("ignore:.*outside the range")
@pytest.mark.parametrize("kind", OUTSIDE)
def test_a_model_that_has_seen_other_samples_gets_a_fair_error_and_certificate(kind, tmp_path):
    found = OUTSIDE[kind](np.random.default_rng(0), tmp_path)
    assert found == {"kernel test": "fair", "kernel holdout": "holds"}


def test_pac_bayes_covers_all_functions_when_it_trains_on_one_of_each(tmp_path):
    found = outcomes(make_case("sorted functions"), tmp_path, network=True)
    assert set(found.values()) == {"fair", "holds"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*outside the range")
def test_certificates_fail_no_more_often_than_delta_allows(tmp_path):
    files, honest = defaultdict(Counter), Counter()
    for seed in range(1, 13):
        for kind in (*KINDS, *OUTSIDE):
            (folder := tmp_path / f"{kind} {seed}").mkdir()
            if kind in OUTSIDE:
                found = OUTSIDE[kind](np.random.default_rng(seed), folder)
            else:
                found = outcomes(case := make_case(kind, seed), folder, network=True)
                honest[found["kernel holdout"]] += case.honest
            for name, outcome in found.items():
                files[name][outcome] += 1
                if outcome in ("fails", "low") or (outcome != "holds" and name == "kernel holdout"):
                    print(f"{kind}, seed {seed}, {name}: {outcome}")
    print(dict(files), f"independent files: {dict(honest)}")
    assert all(count["fails"] <= 0.05 * count.total() for count in files.values())
    assert all(count["low"] <= 0.01 * count.total() for count in files.values())
    assert honest["holds"] + honest["fails"] >= 0.9 * honest.total()
