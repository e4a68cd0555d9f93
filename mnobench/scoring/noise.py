"""Scores one fitted model on noisy inputs: a card's `test_noise`."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from mnobench.api import Problem, Samples, Streams
from mnobench.api.moments import spread_and_mean
from mnobench.errors import NotApplicable, NumericalError
from mnobench.scoring.answers import Answers
from mnobench.scoring.evaluations import Tested
from mnobench.scoring.fitted import Fitted

_SPREAD_ROWS = 256  # of the test, on which the spread of the inputs is measured


class _OnNoisyInputs(Fitted):
    """Only the model sees the noise. Metrics get the clean inputs, which the targets belong to."""

    def __init__(self, fitted: Fitted, problem: Problem, sizes: Tensor) -> None:
        super().__init__(fitted.model, problem)
        self._fitted, self._sizes, self._parametric = fitted, sizes, problem.parametric

    def _answer(self, samples: Samples) -> Tensor:
        inputs, streams = samples.inputs, Streams(samples.ids.contiguous().numpy().view(np.uint64))
        noise = streams.fork("test noise").normal(*inputs.u.shape[2:]) * self._sizes
        inputs = replace(inputs, u=inputs.u + noise.float())
        if self._parametric:
            inputs = replace(inputs, alpha=inputs.u[:, 0].reshape(inputs.alpha.shape))
        return self._fitted._answer(replace(samples, inputs=inputs))


def with_noisy_inputs(tested: Tested) -> dict[str, Any]:
    """The record's `noisy`, and a warning for each level at which the model cannot answer."""
    dataset, found, warnings = tested.dataset, [], []
    if not (levels := dataset.spec.card.test_noise):
        return {}
    if not tested.fitted.answers_anything:
        return {
            "warnings": ["`test_noise` is left out, since the predictions are for clean inputs"]
        }
    test = dataset.split("test")
    spread, _ = spread_and_mean(replace(test, kept=None).first(_SPREAD_ROWS).inputs.u)
    for level in sorted(set(levels)):
        noisy = Answers(_OnNoisyInputs(tested.fitted, dataset.spec.problem, level * spread))
        scorer = Tested(noisy, dataset, tested.metrics).scorer(follow=True)
        try:
            found.append({"noise": level, "metrics": scorer.score(noisy.by_block(test)).values})
        except (NotApplicable, NumericalError) as reason:
            warnings.append(f"it has no score with noise of {level:g}: {reason}")
        name = f"the test with noise of {level:g}"
        warnings += [line for follower in scorer.followers for line in follower.warnings(name)]
    return {"noisy": found, "warnings": warnings}
