"""Records with everything that a report can show, made without a run."""

import copy
import itertools
import math

from mnobench.results.store import write_cell
from mnobench.storage.record_parts import (
    Costs,
    Parent,
    Resolution,
    RolloutScores,
    Shot,
    Swept,
    Tried,
)
from mnobench.storage.records import BoundRecord, Example, Packed, Record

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


def ring(kind="typical", sectors=12):
    """A mesh between two circles. The truth is x."""
    angles = [2 * math.pi * i / sectors for i in range(sectors)]
    x, y = ([r * f(a) for r in (0.5, 1) for a in angles] for f in (math.cos, math.sin))
    pairs = [(i, (i + 1) % sectors) for i in range(sectors)]
    return Example(
        kind=kind,
        row=0,
        rel_l2=0.1,
        axes=["x", "y"],
        grid=False,
        points=[Packed.of(x, 16), Packed.of(y, 16)],
        truth=Packed.of(x, 8),
        error=Packed.of([value / 10 for value in y], 8),
        triangles=[
            t for i, j in pairs for t in ((i, j, sectors + i), (j, sectors + j, sectors + i))
        ],
    )


def course(growth=0.01, steps=20, **fields):
    errors = [growth * step for step in range(1, steps + 1)]
    defaults = {
        "dt": 0.5,
        "trajectories": 30,
        "errors": errors,
        "persistence": [min(0.2 * step, 1.4) for step in range(1, steps + 1)],
        "correlations": [max(0, 1 - error) for error in errors],
    }
    return RolloutScores(**defaults | fields)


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
        "n_test": 2048,
        "parameters": 1000,
        "steps": 30,
        "fit_seconds": 1.5,
        "fit_cpu_seconds": 1.0,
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


def study(label="net"):
    """A folder's worth of every task and kind of study, with the label in all their texts."""
    cells, seeds = [], {0: 1.0, 1: 1.05, 2: 0.96}
    for seed, luck in seeds.items():
        own = {"seed": seed, "architecture": label, "fit_cpu_seconds": 2.0}
        for place, size in enumerate((2000, 8000, 32000)):
            swept = Swept(name=label, values={"parameters": size, label: label}, control=not place)
            tried = [
                Tried(training={"lr": 0.01}, settings={label: label}, validation=0.2, chosen=True),
                Tried(training={"lr": 1.0}, status="diverged", reason=label),
            ]
            cells.append(
                cell(
                    f"{label}[parameters={size}]",
                    error := 10 * luck / size**0.5,
                    dataset="sizes",
                    position=place,
                    parameters=size - 10 + 500 * (place == 2),
                    parameter_budget=size,
                    model_sweep=swept,
                    trials=tried,
                    costs=Costs(solver=0.01, query=1e-7 * size),
                    resolutions=[
                        Resolution(grid=n, metrics={"rel_l2": error * n / 64}, interpolated=n > 128)
                        for n in (128, 256)
                    ],
                    shots=[Shot(examples=n, metrics={"rel_l2": error / n}) for n in (1, 2, 5)],
                    examples=[ring(), ring("worst", 300).model_copy(update={"triangles": []})],
                    **own,
                )
            )
        quoted = {"source": label, "metrics": {"rollout": {"steady": 0.2, label: 0.5}}}
        wild = course(3, correlation_time=0.5, blow_ups={9: 1, 4: 2})
        for name, error, found in (("steady", 0.08, course()), ("wild", 5, wild)):
            cells.append(
                cell(
                    name,
                    dataset="rollouts",
                    rank_by="rollout",
                    metrics={"rollout": error * luck},
                    rollout=found,
                    settings={"dataset": {"published": quoted}},
                    **own | {"architecture": name},
                )
            )
        parent = Parent(name=label, functions=4096, steps=500, fit_seconds=9, fit_cpu_seconds=8)
        for n in (4, 16, 64):
            point = {"dataset": f"new[n_alpha={n}]", "n_alpha": n, "family": "new", **own}
            cells.append(cell("scratch", luck / n**0.5, **point))
            cells.append(cell("tuned", 0.6 * luck / n**0.5, parent=parent, **point))
        for kind, error in ((label, 0.1), ("rough", 0.3)):
            swept = Swept(name="kinds", values={"settings.kind": kind}, control=kind == label)
            point = {"dataset": f"kinds[kind={kind}]", "dataset_sweep": swept, **own}
            cells.append(cell("scratch", error * luck, **point))
    levels = [(0.5, 1.0), (0.9, 2.0), (0.99, 5.0)]
    band = {"coverage": 0.9, "levels": levels, "width": {"sizes": [1]}}
    cells[0].bounds.append(bound("band", -1, 0.08, quantity="miss", loss=None, band=band))
    lost = {"metrics": {}, "bounds": [], "examples": [], "dataset": "sizes", "reason": label}
    trace = f'Traceback (most recent call last):\n  File "net.py", line 7\nValueError: {label}'
    cells.append(cell("broken", status="failed", traceback=trace, **lost))
    return [*cells, cell("unfit", status="skipped", history=[], **lost)]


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
