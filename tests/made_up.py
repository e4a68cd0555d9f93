"""Records with everything that a report can show, made without a run."""

import copy
import itertools
import math

from mnobench.formats.records import BoundRecord, Example, Packed, Record
from mnobench.results.store import write_cell

LABELS = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    "a_b|c",
    "../x",
    r"[\input{x}] 50% & #1 ~^$ --",
    "{{ 7*7 }} &lt;",
]


def example(kind="typical", nodes=(9,), error=0.1):
    """The truth is the sum of the coordinates, the second counted twice."""
    axes = [[i / (count - 1) for i in range(count)] for count in nodes]
    truth = [sum(w * v for w, v in enumerate(point, 1)) for point in itertools.product(*axes)]
    return Example(
        kind=kind,
        row=0,
        rel_l2=error,
        axes=["t", "x"][-len(nodes) :],
        grid=len(nodes) == 2,
        points=[Packed.of(axis, 16) for axis in axes],
        truth=Packed.of(truth, 8),
        error=Packed.of([error * math.sin(40 * value) for value in truth], 8),
    )


def bound(name="holdout", log10=-1.0, measured=0.01, **fields):
    claim = {"kind": "certificate", "quantity": "risk", "loss": "clipped_rel_l2", "delta": 0.05}
    return BoundRecord(
        name=name,
        log10_value=log10,
        measured=measured,
        log10_tightness=log10 - math.log10(measured),
        ceiling=1,
        vacuous=log10 >= 0,
        **claim | fields,
    )


def cell(model="m", error=0.1, **fields):
    defaults = {
        "dataset": "d",
        "seed": 0,
        "n_alpha": 16,
        "n_u": 4,
        "n_x": 9,
        "parameters": 1000,
        "fit_seconds": 1.0,
        "metrics": {"rel_l2": error},
        "stderr": {"rel_l2": abs(error) / 10},
        "ood_metrics": {"rel_l2": 3 * error},
        "bounds": [bound(), bound("covering", 64, source="[WS]", loss="clipped_mse")],
        "history": [{"step": s, "train": 1 / s, "validation": 2 / s} for s in (10, 20, 30)],
        "examples": [example(), example("worst", (3, 4))],
        "settings": {"dataset": {}},
    }
    return Record(model=model, **defaults | fields)


def labelled(label, **fields):
    """A cell with this label in every field that holds text."""
    quoted = {"source": label, "note": label, "metrics": {"rel_l2": {label: 0.2}}}
    texts = {"axes": [label], "channel": label, "alpha": {label: 1}}
    said = {"source": label, "terms": {label: 1}, "assumptions": [label]}
    defaults = {
        "dataset": label,
        "suite": label,
        "unit": label,
        "warnings": [label],
        "metrics": {"rel_l2": 0.1, label: 1},
        "bounds": [bound(label, **said), bound(f"{label}:{label}", loss=label, kind=label)],
        "examples": [example().model_copy(update=texts)],
        "settings": {"dataset": {"published": quoted}, "training": {"loss": label}},
        "provenance": {label: label, "files": [{"name": label, "sha256": label}]},
    }
    return cell(label, **defaults | fields)


def folder_of(records, folder):
    folder.mkdir(exist_ok=True)
    for record in records:
        write_cell(folder, record, None)
    return folder


def places(value, path=()):
    """The path of every value in some JSON."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(data, path, value):
    data = owner = copy.deepcopy(data)
    for key in path[:-1]:
        owner = owner[key]
    owner[path[-1]] = value
    return data
