"""Every shipped card of a generated family.

After raising the revision of a card, record its new fingerprint with
`PYTHONPATH=tests python tests/families/test_cards.py`.
"""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import torch

from mnobench.api import InputError, Streams
from mnobench.data.sample_checks import find_fault
from mnobench.registry import Registry
from mnobench.suite.plan import make_plan
from support import GENERATED_CARDS, run

REGISTRY = Registry.installed()
CARDS = GENERATED_CARDS
FINGERPRINTS = Path(__file__).with_name("fingerprints.json")


def resolve(entry):
    suite = {"datasets": [entry], "models": ["mean"], "bounds": []}
    return make_plan(suite, REGISTRY).cells[0].dataset


@cache
def few(name, split):
    """A card, a small request and its samples. pde-mix needs enough to meet every type."""
    dataset = resolve(name)
    count = 48 if dataset.problem.vocabulary else 3
    request = replace(dataset.request(split, 0), n_alpha=count, n_u=2)
    return dataset, request, dataset.family.component.draw(request)


def moments(values):
    """The root mean square, and a projection of about that size which every value moves."""
    values = values.double().flatten()
    weights = Streams.seeded("fingerprint").normal(len(values))
    return [
        float(f"{m / (len(values) or 1) ** 0.5:.7g}") for m in (values.norm(), values @ weights)
    ]


def fingerprint(name):
    dataset, data = few(name, "train")[0], {}
    for split in ("train", "ood") if dataset.request("ood", 0).n_alpha else ("train",):
        samples = few(name, split)[2]
        data |= {
            f"{split} {key}": moments(getattr(samples.inputs, key)) for key in ("alpha", "u", "x")
        }
        data[f"{split} y"] = moments(samples.y)
    requests = [dataset.request(s, 0) for s in ("train", "validation", "holdout", "test", "ood")]
    sizes = ", ".join(f"{r.split} {r.n_alpha} x {r.n_u}" for r in requests)
    return {"revision": dataset.card.revision, "sizes": sizes, "noise": dataset.card.noise, **data}


@pytest.mark.parametrize("name", CARDS)
def test_the_data_is_that_of_the_cards_revision(name):
    pinned = json.loads(FINGERPRINTS.read_text(encoding="utf-8"))[name]
    for key, value in fingerprint(name).items():
        if isinstance(value, list):
            value = pytest.approx(value, abs=3e-5 * value[0])
        assert pinned[key] == value, f"{key} changed: raise the revision and record it"


def test_every_generated_family_has_a_card_of_its_name():
    families = REGISTRY.entries("family")
    names = {e.name for e in families if str(e.target).startswith("mnobench_families.")}
    names.remove("mixture")  # it is made of other cards
    assert len(names) == 21
    assert all(resolve(name).card.family == name for name in names & set(CARDS))
    assert names <= set(CARDS)


@pytest.mark.parametrize("name", CARDS)
def test_samples_are_as_declared_and_ignore_their_batch(name):
    dataset, request, samples = few(name, "train")
    assert find_fault(samples, dataset.source, request) is None
    alone = dataset.family.component.draw(replace(request, start=2, n_alpha=1, n_u=1))
    torch.testing.assert_close(alone.inputs.alpha[0], samples.inputs.alpha[2])
    among = samples.y[2, 0, : alone.y.shape[2]]  # a mesh is padded among larger ones
    torch.testing.assert_close(alone.y[0, 0], among, atol=1e-5 * alone.y.abs().max(), rtol=0)


@pytest.mark.parametrize("name", [n for n in CARDS if not re.search("published|ape-|shape-", n)])
@pytest.mark.parametrize("points", ["shared", "iid"])
def test_training_can_use_fewer_points(name, points):
    dataset, request, _ = few(name, "train")
    request = replace(request, n_alpha=2, n_x=10, points=points)
    samples = dataset.family.component.draw(request)
    assert samples.y.shape[2] == 10
    assert find_fault(samples, dataset.source, request) is None


@pytest.mark.parametrize("name", [n for n in CARDS if not re.search("unseen|ape-|fno-|dehoop-", n)])
def test_the_ood_split_leaves_the_training_ranges(name):
    dataset = few(name, "ood")[0]
    space, rng = dataset.source.alpha, Streams.seeded(0).spawn(range(32))
    alpha = dataset.family.component.sample_alpha(rng, ood=True)
    alpha = alpha(space.points) if callable(alpha) else alpha
    low, high = alpha.new_tensor([(r.low, r.high) for r in space.ranges]).T
    assert ((alpha < low) | (alpha > high)).flatten(1).any(1).double().mean() > 0.3


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("nonlocal", {"radius": [0.3, 0.1]}, "radius: expected .low, high."),
        ("nonlocal", {"dimensions": 3}, "dimensions: expected 1 to 2"),
        ("nonlocal", {"profile": "triangle"}, "profile"),
        ("nonlocal", {"field": {"length": 1e-9}}, "terms"),
        ("nonlocal", {"inputs": {"modes": 10**9}}, "terms"),
        ("fractional", {"order": [0.5, 1.0]}, "order: .* < 1"),
        ("conservation", {"resolution": 97}, "even"),
        ("conservation", {"snapshots": 1}, "snapshots: expected 2 to"),
        ("conservation", {"nodes": 10**9}, "nodes: expected 1 to"),
        ("reaction-advection", {"exponents": [0.5, 2]}, "not unique"),
        ("variable-wave", {"levels": 2}, "levels"),
        ("variable-wave", {"field": {"cutoff": 0.1}}, "constant"),
        ("pde-mix", {"equations": ["heat"], "unseen": ["heat"]}, "at least one type"),
        ("pde-mix", {"equations": ["heat", "heat"]}, "each once"),
        ("pde-mix", {"spread": 0.5}, "ood_spread"),
        ("navier-stokes", {"forcing_mode": 20}, "resolution: expected 80 to"),
        ("green", {"nodes": 10**12}, "nodes"),
        ("heat-burgers", {"sensors": 10**12}, "sensors"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(name, settings, message):
    with pytest.raises(InputError, match=message):
        resolve({"name": name, "settings": settings})


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CARDS if "published" not in name])
def test_mno_clearly_beats_the_mean(name, tmp_path):
    if resolve(name).card.rollout:
        pytest.skip("the suites `apebench` and `rollouts` compare steppers")
    datasets = [{"name": name, "n_test": 256}]
    suite = {"datasets": datasets, "models": ["mean", "mno"], "training": {"steps": 400}}
    errors = {r.model: r.metrics["rel_l2"] for r in run(suite | {"bounds": []}, tmp_path)}
    assert errors["mno"] < 0.6 * errors["mean"]


if __name__ == "__main__":
    known = json.loads(FINGERPRINTS.read_text(encoding="utf-8")) if FINGERPRINTS.exists() else {}
    # A revision keeps the fingerprint that it was first given.
    lines = [
        f'"{name}": '
        + json.dumps(
            max(known.get(name, {"revision": 0}), fingerprint(name), key=lambda f: f["revision"])
        )
        for name in CARDS
    ]
    FINGERPRINTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
