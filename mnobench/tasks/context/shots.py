"""Scores a model with fewer examples than the card gives."""

from dataclasses import replace
from typing import Any

from mnobench.scoring.evaluations import Tested

_EACH_SHOT = 16  # every number of examples up to this is scored, and beyond it the powers of two


def with_fewer_examples(tested: Tested) -> dict[str, Any]:
    """The record's `shots`."""
    if not (most := tested.dataset.problem.context):
        return {}
    counts = range(1, most) if tested.fitted.answers_anything else ()
    scorers = {n: tested.scorer() for n in counts if n <= _EACH_SHOT or n.bit_count() == 1}
    for block in tested.dataset.split("test").blocks() if scorers else ():
        u, y = block.inputs.example_u, block.inputs.example_y
        assert u is not None and y is not None
        for count, scorer in scorers.items():
            inputs = replace(block.inputs, example_u=u[:, :count], example_y=y[:, :count])
            fewer = replace(block, inputs=inputs)
            scorer.add(fewer, tested.fitted.predictions(fewer))
    found = {n: scorer.finish().values for n, scorer in scorers.items()} | {most: tested.scores}
    return {"shots": [{"examples": count, "metrics": values} for count, values in found.items()]}
