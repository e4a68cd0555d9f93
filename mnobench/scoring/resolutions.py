"""Scores one fitted model on the further grids of a card's `test_grids`."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from mnobench.api import Inputs, Interpolator, Model, Problem, Space
from mnobench.data.dataset import Dataset
from mnobench.errors import MnobenchError
from mnobench.scoring.answers import Answers
from mnobench.scoring.evaluations import Tested
from mnobench.scoring.fitted import Fitted
from mnobench.storage.record_parts import Resolution


class _AtItsSensors(Model):
    """Interpolates alpha and u from other grids to the grids that the model was trained on."""

    def __init__(self, model: Model, trained: Problem, other: Problem) -> None:
        super().__init__()
        self.model, self.takes_any_points = model, model.takes_any_points
        self._moves = {
            name: (Interpolator(getattr(other, name)), getattr(trained, name).points[None, None])
            for name in ("alpha", "u")
            if _differ(getattr(trained, name), getattr(other, name))
        }
        self.interpolates = bool(self._moves)

    def forward(self, inputs: Inputs) -> Tensor:
        given = {"alpha": inputs.alpha[:, None], "u": inputs.u}
        for name, (interpolate, points) in self._moves.items():
            device = inputs.u.device
            given[name] = interpolate.to(device)(given[name], points.to(device))
        return self.model(replace(inputs, alpha=given["alpha"][:, 0], u=given["u"]))


def _differ(first: Space, second: Space) -> bool:
    if first.points is None or second.points is None:
        return False
    return not first.points.equal(second.points)


def as_given(answers: Answers, dataset: Dataset) -> tuple[Answers, Dataset]:
    """The model and data set for the test. If the test files have a grid of their own, and the
    model can read inputs there, it gets them without interpolation."""
    resolutions = dataset.spec.resolutions
    for spec in filter(None, map(resolutions.get, dataset.spec.family.component.own_resolutions())):
        if (model := answers.fitted.at_resolution(spec.problem)) is not None:
            return Answers(Fitted(model.to(dataset.device))), dataset.like(spec)
    return answers, dataset


def at_other_resolutions(tested: Tested) -> dict[str, Any]:
    """The record's `resolutions`, and a warning for each grid that the model cannot answer on."""
    fitted, dataset, found, warnings = tested.fitted, tested.dataset, [], []
    for nodes, spec in dataset.spec.resolutions.items():
        model = fitted.at_resolution(spec.problem)
        wrapped = _AtItsSensors(fitted.model, dataset.problem, spec.problem)
        other = Fitted(wrapped if model is None else model.to(dataset.device))
        finer = dataset.like(spec)
        test = finer.split("test")
        probe = test.first(1)
        try:
            other.predict(probe)
        except (MnobenchError, RuntimeError) as reason:  # a model that knows only its own nodes
            warnings.append(f"it cannot answer on the grid of {nodes:,}: {reason}".splitlines()[0])
        else:
            answers = Answers(other)
            scores = Tested(answers, finer, tested.metrics).scorer().score(answers.by_block(test))
            interpolated = fitted.interpolates or (model is None and wrapped.interpolates)
            found.append(Resolution(grid=nodes, metrics=scores.values, interpolated=interpolated))
    main = dataset.spec.family.component.main_resolution() if found else None
    scored = [each.model_dump() for each in found]
    return {"grid": main, "resolutions": scored, "warnings": warnings}
