"""The score stage: the metrics of a model on the noiseless test split, and further tests."""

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
from mnobench.scoring.answers import Answers
from mnobench.scoring.checksums import Checksums
from mnobench.scoring.consistency import BATCH_DEPENDENT
from mnobench.scoring.costs import query_costs
from mnobench.scoring.dominance import dominance_warnings
from mnobench.scoring.evaluations import Evaluation, Tested, out_of_distribution
from mnobench.scoring.fitted import unpadded
from mnobench.scoring.keeping import keep
from mnobench.scoring.noise import with_noisy_inputs
from mnobench.scoring.resolutions import as_given, at_other_resolutions
from mnobench.tasks.base import tasks_of

_EVALUATIONS: tuple[Evaluation, ...] = (
    out_of_distribution,
    at_other_resolutions,
    with_noisy_inputs,
)


def score(answers: Answers, dataset: Dataset, metrics: Sequence[Part[Metric]]) -> dict[str, Any]:
    """The fields of a record that come from the test split and from every further test."""
    fields = score_test(answers, dataset, metrics)
    tested = Tested(answers, dataset, metrics, fields["metrics"])
    own = (each for task in tasks_of(dataset.problem) for each in task.evaluations)
    for evaluation in (*_EVALUATIONS, *own):
        found = evaluation(tested)
        fields |= found | {"warnings": fields["warnings"] + found.get("warnings", [])}
    return fields


def score_test(
    answers: Answers, dataset: Dataset, metrics: Sequence[Part[Metric]]
) -> dict[str, Any]:
    """The fields of a record that come from the test split, which is read once."""
    fitted, (answers, given) = answers.fitted, as_given(answers, dataset)
    split, checksums = given.split("test"), Checksums()
    scorer = Tested(answers, given, metrics).scorer(follow=True)
    extra: dict[str, list[Tensor]] = defaultdict(list)
    # The checksums name the card's data, so they cover the rows that are left out too.
    for block in () if split.kept is None else replace(split, kept=None).blocks():
        checksums.add(block.y)
    costs = dataset.costs()
    for index, (block, predictions) in enumerate(answers.by_block(split)):
        if not index:  # this also keeps the model's first call out of the time of a query
            costs |= query_costs(answers.fitted, block)
        if split.kept is None:
            checksums.add(block.y)
        for name, values in _extra_metrics(answers.fitted.model, dataset, block):
            keep(extra[name], values)
        scorer.add(block, predictions)
    test = scorer.finish()
    timed = fitted.answers_anything and dataset.device == "cpu"
    return {
        "n_test": test.rows,
        "failed_samples": dataset.failed_samples,
        "metrics": {name: torch.cat(v).mean().item() for name, v in extra.items()} | test.values,
        "stderr": test.stderr,
        "skipped_metrics": test.skipped,
        **checksums.fields(),
        "costs": costs | {"query": test.seconds / test.functions if timed else None},
        **{key: value for each in scorer.followers for key, value in each.fields().items()},
        "warnings": [
            *dataset.spec.family.component.caveats(),
            *fitted.warnings(),
            *dominance_warnings(test, dataset.problem.v),
            *_left_out(dataset),
            *[BATCH_DEPENDENT] * fitted.batch_dependent,
        ],
    }


@torch.no_grad()
def _extra_metrics(model: Model, dataset: Dataset, block: Samples) -> Iterator[tuple[str, Tensor]]:
    """The model's own metrics for each function of a block, against targets with noise."""
    if type(model).extra_metrics is Model.extra_metrics or dataset.folds:  # it has seen them
        return
    for _, run in unpadded(block.y, dataset.with_noise(block)):
        run = copied(replace(run, y=run.y.float())).to(dataset.device)
        for name, values in model.extra_metrics(run).items():
            yield name, values.double().flatten().cpu()


def _left_out(dataset: Dataset) -> Iterator[str]:
    if (failed := dataset.failed_samples) is not None:
        yield (
            f"{failed:,} sample{'s' * (failed != 1)} without a whole solution "
            f"{'is' if failed == 1 else 'are'} left out, so errors and bounds cover "
            "only inputs on which the solver succeeds"
        )
    for name in UNSEEN:
        if (split := dataset.split(name)).kept is not None:
            yield (
                f"only {len(split):,} of the {len(split.kept):,} {name} {dataset.problem.unit}s "
                "are used, since the model has seen the others or samples that belong with them"
            )
