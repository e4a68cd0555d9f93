"""The score stage: the metrics of a model on the noiseless test and ood splits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Metric, Model, Samples
from mnobench.api.data import copied
from mnobench.data.dataset import UNSEEN, Dataset
from mnobench.identity.component import Part
from mnobench.scoring.checksums import Checksums
from mnobench.scoring.consistency import BATCH_DEPENDENT
from mnobench.scoring.dominance import dominance_warnings
from mnobench.scoring.fitted import Fitted, unpadded
from mnobench.scoring.keeping import keep
from mnobench.scoring.resolutions import as_given
from mnobench.scoring.rollouts import Follower
from mnobench.scoring.scorer import Scorer

_EACH_SHOT = 16  # every number of examples up to this is scored, and beyond it the powers of two


def score_test(fitted: Fitted, dataset: Dataset, metrics: Sequence[Part[Metric]]) -> dict[str, Any]:
    """The fields of a record that come from the test and ood splits. Each split is read once."""
    (tested, given), problem = as_given(fitted, dataset), dataset.problem
    split = given.split("test")
    follower = Follower(problem) if fitted.frame_nodes else None
    scorer = Scorer(tested, problem.v, metrics, follower, hidden=problem.context is not None)
    shots, fingerprint = _Shots(fitted, dataset, metrics), Checksums()
    extra: dict[str, list[Tensor]] = defaultdict(list)
    # The fingerprint names the card's data, so it covers the rows that are left out too.
    for block in () if split.kept is None else replace(split, kept=None).blocks():
        fingerprint.add(block.y)
    for block in split.blocks():
        if split.kept is None:
            fingerprint.add(block.y)
        for name, values in _extra_metrics(tested.model, dataset, block):
            keep(extra[name], values)
        scorer.add(block)
        shots.add(block)
    test = scorer.finish()
    ood, ood_warnings = _score_ood(fitted, dataset, metrics)
    timed = fitted.answers_anything and dataset.device == "cpu"
    return {
        "n_test": test.rows,
        "metrics": {name: torch.cat(v).mean().item() for name, v in extra.items()} | test.values,
        "stderr": test.stderr,
        "skipped_metrics": test.skipped,
        "ood_metrics": ood,
        **fingerprint.fields(),
        "shots": shots.finish(test.values),
        "costs": dataset.costs() | {"query": test.seconds / test.functions if timed else None},
        "rollout": follower and follower.course().model_dump(),
        "warnings": [
            *dataset.spec.caveats(),
            *fitted.warnings(),
            *dominance_warnings(test, problem.v),
            *ood_warnings,
            *_left_out(dataset),
            *[BATCH_DEPENDENT] * fitted.batch_dependent,
        ],
    }


class _Shots:
    """On a card with `context`, scores the model with fewer examples than the card gives."""

    def __init__(self, fitted: Fitted, dataset: Dataset, metrics: Sequence[Part[Metric]]) -> None:
        self._most = dataset.problem.context or 0
        self._scorers = {
            count: Scorer(fitted, dataset.problem.v, metrics, hidden=True)
            for count in range(1, self._most)
            if fitted.answers_anything and (count <= _EACH_SHOT or count.bit_count() == 1)
        }

    def add(self, block: Samples) -> None:
        u, y = block.inputs.example_u, block.inputs.example_y
        for count, scorer in self._scorers.items():
            assert u is not None and y is not None
            inputs = replace(block.inputs, example_u=u[:, :count], example_y=y[:, :count])
            scorer.add(replace(block, inputs=inputs))

    def finish(self, with_all: dict[str, float]) -> list[dict[str, Any]]:
        """The record's `shots`. `with_all` has the metrics for the card's number of examples."""
        found = {count: scorer.finish().values for count, scorer in self._scorers.items()}
        if self._most:
            found[self._most] = with_all
        return [{"examples": count, "metrics": values} for count, values in found.items()]


@torch.no_grad()
def _extra_metrics(model: Model, dataset: Dataset, block: Samples) -> Iterator[tuple[str, Tensor]]:
    """The model's own metrics for each function of a block, against targets with noise."""
    if type(model).extra_metrics is Model.extra_metrics:
        return
    for _, run in unpadded(block.y, dataset.with_noise(block)):
        run = copied(replace(run, y=run.y.float())).to(dataset.device)
        for name, values in model.extra_metrics(run).items():
            yield name, values.double().flatten().cpu()


def _score_ood(
    fitted: Fitted, dataset: Dataset, metrics: Sequence[Part[Metric]]
) -> tuple[dict[str, float], list[str]]:
    """The metrics on the ood split, and a warning if rollouts blew up there."""
    if fitted.lacks("ood"):
        return {}, []
    problem = dataset.problem
    follower = Follower(problem) if fitted.frame_nodes else None
    scorer = Scorer(fitted, problem.v, metrics, follower, hidden=problem.context is not None)
    values = scorer.score(dataset.split("ood").blocks()).values
    if follower and values and (course := follower.course()).blow_ups:
        count = sum(course.blow_ups.values())
        return values, [f"{count:,} of the {course.trajectories:,} trajectories of ood blew up"]
    return values, []


def _left_out(dataset: Dataset) -> Iterator[str]:
    for name in UNSEEN:
        if (split := dataset.split(name)).kept is not None:
            yield (
                f"only {len(split):,} of the {len(split.kept):,} {name} {dataset.problem.unit}s "
                "are used, since the model has seen the others or samples that belong with them"
            )
