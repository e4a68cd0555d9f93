"""Further tests of a fitted model, besides the metrics on its test split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mnobench.api import Metric
from mnobench.data.dataset import Dataset
from mnobench.identity.component import Part
from mnobench.scoring.answers import Answers
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.scorer import Scorer


@dataclass(frozen=True)
class Tested:
    """A model with the data and the metrics that it is scored by."""

    answers: Answers
    dataset: Dataset
    metrics: Sequence[Part[Metric]]
    scores: dict[str, float] = field(default_factory=dict)
    """The metrics on the test split, once they are known."""

    @property
    def fitted(self) -> Fitted:
        return self.answers.fitted

    def scorer(self, *, follow: bool = False) -> Scorer:
        """With `follow`, it also gathers the figures of the tasks."""
        spec = self.dataset.spec
        return Scorer(spec.problem, spec.family.component, self.metrics, follow=follow)


Evaluation = Callable[[Tested], dict[str, Any]]
"""A further test, which returns fields of the record. Its `warnings` join the others."""


def out_of_distribution(tested: Tested) -> dict[str, Any]:
    """The record's `ood_metrics`."""
    if tested.fitted.lacks("ood"):
        return {}
    scorer = tested.scorer(follow=True)
    values = scorer.score(tested.answers.by_block(tested.dataset.split("ood"))).values
    warnings = [line for follower in scorer.followers for line in follower.warnings("ood")]
    return {"ood_metrics": values, "warnings": warnings}
