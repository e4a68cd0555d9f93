"""Short ways to fit a model or run a suite in a test."""

from types import ModuleType

from mnobench import Component, hookimpl
from mnobench.api import Draw, Recipe
from mnobench.execution.options import Options
from mnobench.execution.run import run_suite
from mnobench.fitting.candidates import fit_candidate
from mnobench.identity.component import BASES
from mnobench.registry import Registry
from mnobench.suite.models import Candidate

SMALL = {"n_alpha": 16, "n_u": 4, "n_validation": 16, "n_holdout": 64, "n_test": 32}
ARCHITECTURES = {
    entry.name: entry.load()
    for entry in Registry.installed().offered_by("mnobench")
    if entry.kind == "architecture" and entry.name != "solver"
}
"""Every shipped architecture that needs only samples. Tests take their lists from here."""
WITHOUT_EXAMPLES = [name for name, cls in ARCHITECTURES.items() if cls.operator_from != "examples"]
"""Those that run on a card without `context`."""
BASELINES = ("mean", "persistence")
NETWORKS = [
    name
    for name in WITHOUT_EXAMPLES
    if name not in BASELINES and ".kernels." not in ARCHITECTURES[name].__module__
]
_CARDS = sorted(e.name for e in Registry.installed().offered_by("mnobench") if e.kind == "dataset")
FILE_CARDS = [name for name in _CARDS if name.endswith("-original")]
"""The shipped cards that read files. A run on one would download them."""
GENERATED_CARDS = [name for name in _CARDS if name not in FILE_CARDS]


def narrow(name, width=16):
    """A suite's entry for a shipped architecture at a small size, if it has a size."""
    usual = ARCHITECTURES[name]()
    small = vars(usual.resized(width) or usual)
    return {"name": name, "settings": {k: v for k, v in small.items() if v != vars(usual)[k]}}


def fit(architecture, family, *, n_alpha=32, n_u=4, seed=0, **recipe):
    """A model fitted to a family, with 50 steps unless the recipe says otherwise."""
    train = family.draw(Draw(n_alpha=n_alpha, n_u=n_u, seed=seed))
    validation = family.draw(Draw(split="validation", n_alpha=16, n_u=2, seed=seed))
    candidate = Candidate(architecture=architecture, recipe=Recipe(**{"steps": 50, **recipe}))
    return fit_candidate(candidate, family.problem(), train, validation, seed=seed)[0]


def plugin(**classes):
    """A plugin that offers each class under its keyword."""
    components = [
        Component(kind=kind, name=name, target=cls)
        for name, cls in classes.items()
        for kind, base in BASES.items()
        if issubclass(cls, base)
    ]
    module = ModuleType("tests")
    module.mnobench_components = hookimpl(lambda: components)
    return module


def small_suite(**keys):
    """A suite that runs in a moment. Keywords replace its keys."""
    datasets = [{"name": "green", **SMALL}]
    return {"datasets": datasets, "models": ["mean"], "training": {"steps": 20}, **keys}


def run(suite, out, *, classes=None, **options):
    """The records of a suite, run in this process, with `classes` as further components."""
    registry = Registry.installed()
    registry.add(plugin(**classes or {}), package="tests")
    return run_suite(suite, Options(out=out, **{"workers": 0, **options}), registry)
