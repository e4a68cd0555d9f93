"""The fits of a card with `folds`, scored as one model that has never seen what it is asked."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Samples
from mnobench.api.data import counts
from mnobench.data.dataset import Dataset
from mnobench.scoring.fitted import Fitted


class OutOfFold(Fitted):
    """A sample is predicted by its fold's fit. `last` is fitted to all, and takes any other."""

    def __init__(self, last: Fitted, fits: Sequence[Fitted], dataset: Dataset) -> None:
        super().__init__(last.model, dataset.problem)
        assert dataset.folds
        self._last, self._fits, self.interpolates = last, fits, last.interpolates
        self._from_files = not dataset.spec.generated
        keys = [key for block in dataset.split("test").blocks() for key in self._keys(block)]
        self._folds = dict(zip(keys, dataset.folds.of_rows.tolist(), strict=True))

    def _keys(self, samples: Samples) -> Iterator[tuple[int, int]]:
        """Separate draws of a file may have the same inputs, and so the same id."""
        y, weights = samples.y[:, 0].detach().float().cpu(), samples.weights
        sizes = [y.shape[1]] * len(y) if weights is None else counts(weights)[:, 0].tolist()
        for first, own, size in zip(samples.ids[:, 0].tolist(), y, sizes, strict=True):
            yield first, hash(own[:size].numpy().tobytes()) if self._from_files else 0

    def _answer(self, samples: Samples) -> Tensor:
        folds = torch.tensor([self._folds.get(key, -1) for key in self._keys(samples)])
        fits = [*self._fits, self._last]
        parts = [
            fits[fold].predict(samples[folds.eq(fold).nonzero()[:, 0]]) for fold in folds.unique()
        ]
        return torch.cat(parts)[folds.argsort(stable=True).argsort()]

    @property
    def batch_dependent(self) -> bool:
        return self._last.batch_dependent

    @property
    def head_start(self) -> str | None:
        return self._last.head_start

    def warnings(self) -> list[str]:
        return [
            *self._last.warnings(),
            f"the errors are estimates by {len(self._fits)}-fold cross-validation, and not "
            "certificates. They are those of fits to the other folds; the saved model is fitted "
            "to all samples",
        ]


def as_estimate(scores: dict[str, Any], dataset: Dataset) -> dict[str, Any]:
    """A record's scores with the number of folds, and wider standard errors.

    Related rows count once. The fits share most of their samples, so their errors are correlated;
    the variance grows by 1 + K / (K - 1), as Nadeau and Bengio (2003) propose for that.
    """
    assert dataset.folds
    size, count = dataset.folds.effective_size, dataset.folds.count
    factor = (scores["n_test"] / size * (1 + count / (count - 1))) ** 0.5
    stderr = {name: factor * value for name, value in scores["stderr"].items() if size > 1}
    return scores | {"folds": count, "n_test": size, "stderr": stderr}
