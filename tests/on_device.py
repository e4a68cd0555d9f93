"""What `test_device.py` runs in a process of its own, since a pretend device stays for good."""

import signal
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

import mnobench
from mnobench.api import Draw, Recipe
from mnobench.execution.options import Options
from mnobench.fitting.candidates import fit_candidate
from mnobench.fitting.loop import Loop
from mnobench.registry import Registry
from mnobench.scoring.predict import predict
from mnobench.suite.models import Candidate
from mnobench.testing.pretend import DEVICE, pretending
from mnobench.testing.probes import MeshProbe
from mnobench_families.green import Green
from mnobench_models.mno import MNO
from support import ARCHITECTURES, SMALL, WITHOUT_EXAMPLES, narrow, run, small_suite

TINY = MNO(width=8, P=2, H=2, depth=2, trunk_depth=2, activation="gelu")
READ_EXAMPLES = [name for name in ARCHITECTURES if name not in WITHOUT_EXAMPLES]
BRIEF = {"steps": 2, "checks": 1, "lr": 1e-4}
TASK_SIZES = {"n_alpha": 6, "n_u": 2, "n_validation": 4, "n_holdout": 8, "n_test": 4}
TASKS = [
    (
        {"name": "green", "context": 2, "choose": "disagreement"},
        [TINY, "kernel", *READ_EXAMPLES],
    ),
    ({"name": "green", "test_grids": [80]}, [TINY, "fno"]),
    ({"family": MeshProbe()}, [TINY, "kernel", "transolver", "pca-net"]),
    (
        {
            "name": "dynamics",
            "rollout": {"horizon": 3, "history": 2},
            "training": {"unroll": 2, "input_noise": 1e-4},
        },
        ["resnet"],
    ),
]
"""A card with each task, and the models to try on it."""


def names(kind):
    return [
        entry.name for entry in Registry.installed().offered_by("mnobench") if entry.kind == kind
    ]


def every_component():
    """A suite with every architecture, bound and metric."""
    models = [
        narrow(n) | ({"bounds": names("bound")} if n == "mno" else {}) for n in WITHOUT_EXAMPLES
    ]
    models += [
        {"name": "solver", "settings": {"coarsen": 2}},
        {"name": "informed", "architecture": "mlp", "training": {"unsolved": {"operators": 8}}},
    ]
    keys = {"models": models, "metrics": names("metric"), "training": BRIEF}
    return small_suite(datasets=[{"name": "green", **SMALL, "n_u": 2, "test_noise": 0.1}], **keys)


def records(suite, out, stop_at=None):
    """With `stop_at`, Ctrl-C is pressed at that step, and the run started again."""
    step = Loop.step

    def stopping(loop):
        if loop.steps + 1 == stop_at:
            signal.raise_signal(signal.SIGINT)
        return step(loop)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        pretending() as counts,
        patch.object(Options, "resolved_device", lambda _: DEVICE),
        patch.object(Loop, "step", stopping),
        patch("mnobench.fitting.loop._GUARDED", 1),
    ):
        try:
            found = run(suite, Path(out))
        except KeyboardInterrupt:
            found = run(suite, Path(out))
        return found, counts["operations"]


def saved_model_agrees(path):
    saved, inputs = mnobench.load_model(path), Green().draw(Draw(n_alpha=3, n_u=2)).inputs
    here = saved(inputs)
    with pretending():
        saved.model.to(DEVICE)
        return torch.allclose(saved(inputs), here, rtol=1e-4, atol=1e-6)


def fitted(architecture, *, free=10**12, **recipe):
    """The reads from the device, where the training data were, and some predictions."""
    family = Green()
    train = family.draw(Draw(n_alpha=8, n_u=4))
    validation = family.draw(Draw(split="validation", n_alpha=2, n_u=1))
    candidate = Candidate(architecture=architecture, recipe=replace(Recipe(checks=1), **recipe))
    with (
        pretending() as counts,
        patch("mnobench.fitting.candidates.available_memory", lambda _: free),
        patch("mnobench.fitting.session._BEAT", 10**6),
        patch("mnobench.fitting.loop._GUARDED", 1),
    ):
        model, trainer = fit_candidate(
            candidate, family.problem(), train, validation, device=DEVICE
        )
        return counts["reads"], trainer.samples.y.device.type, predict(model, validation.inputs)
