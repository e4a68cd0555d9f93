"""Scores a model that a user brings as a file of its predictions."""

import hashlib
from collections.abc import Iterator

import torch
from torch import Tensor

from mnobench.api import CLIPPED_REL_L2, Inputs, Model, Samples
from mnobench.api.family import SplitName
from mnobench.data.dataset import UNSEEN, Dataset
from mnobench.errors import NotApplicable
from mnobench.scoring.fitted import Fitted, unpadded
from mnobench.scoring.prediction_file import PredictionFile
from mnobench.scoring.scorer import standard_error
from mnobench.scoring.shapes import first_not_finite


class _Absent(Model):
    def forward(self, inputs: Inputs) -> Tensor:
        raise NotApplicable("needs the model itself, and only its predictions were brought")


class Predictions(Fitted):
    """Looks up the predictions for the exported samples. Other samples are `NotApplicable`."""

    answers_anything = False

    def __init__(self, file: PredictionFile, dataset: Dataset) -> None:
        super().__init__(_Absent(), dataset.spec.problem)
        self._file, self._dataset = file, dataset
        self._answers: dict[bytes, Tensor] = {}
        self._losses: dict[SplitName, Tensor] = {}
        self._repeats = 0
        file.check_header(dataset)
        for name in (name for name in UNSEEN if name == "test" or file.has(name)):
            if self._read(name):
                raise file.error(
                    f"{name}/y holds the true targets, to the last digit. Replace it with "
                    "predictions, or remove it. `data export --inputs-only` leaves the targets out"
                )

    def _read(self, name: SplitName) -> bool:
        """Stores one split's predictions. Returns whether they equal the targets exactly."""
        file, split, space = self._file, self._dataset.split(name), self._dataset.spec.problem.v
        if not len(split):
            raise file.error(f'it has {name}/y, but "{self._dataset.spec.label}" has no such split')
        values = file.predictions(name, (len(split), *split.first(1).y.shape[1:]), space)
        if not self.may_overflow and (at := first_not_finite(values)):
            raise file.error(f"{name}/y: NaN or infinity for the sample {list(at)}, counted from 0")
        stored = file.inputs(name)
        start, exact, losses = 0, True, []
        for block in split.blocks():
            file.check_inputs(name, stored, block.inputs, start, len(split))
            answers = values[start : start + len(block)]
            exact = exact and torch.equal(answers.float(), block.y)
            losses += [CLIPPED_REL_L2(p, run.y).mean(1) for p, run in unpadded(answers, block)]
            for key, answer in zip(_keys(block), answers.flatten(0, 1), strict=True):
                first = self._answers.setdefault(key, answer)
                self._repeats += first is not answer and not torch.allclose(first, answer, 1e-3)
            start += len(block)
        self._losses[name] = torch.cat(losses)
        return exact

    def _answer(self, samples: Samples) -> Tensor:
        try:
            answers = [self._answers[key] for key in _keys(samples)]
        except KeyError:
            raise NotApplicable("needs predictions for other samples than the file's") from None
        return torch.stack(answers).view_as(samples.y)

    def lacks(self, split: SplitName) -> str | None:
        return None if split in self._losses else f"needs {split}/y, which the file does not have"

    def warnings(self) -> list[str]:
        found = []
        if self._repeats:
            found.append(
                f"{self._repeats:,} samples occur again with another prediction; the first counts"
            )
        test, held_out = self._losses["test"], self._losses.get("holdout")
        if held_out is not None and held_out.mean() > 2 * test.mean() + 3 * (
            standard_error(held_out) + standard_error(test)
        ):
            found.append(
                f"its error is {held_out.mean():.2g} on the hold-out and {test.mean():.2g} on the "
                "test. If it predicted the export of another seed, score it with that --seed"
            )
        return found


def _keys(samples: Samples) -> Iterator[bytes]:
    """A hash of each function's id and inputs. A bound may change the inputs and keep the id."""
    inputs = samples.inputs
    ids, alpha, u, x = (t.numpy() for t in (samples.ids, inputs.alpha, inputs.u, inputs.x))
    points = hashlib.sha256(x[0, 0].tobytes()).digest()
    for row, text in enumerate(inputs.text or [""] * len(samples)):
        operator = hashlib.sha256(alpha[row].tobytes() + text.encode()).digest()
        for column in range(ids.shape[1]):
            if not inputs.shared:
                points = hashlib.sha256(x[row, column].tobytes()).digest()
            own = ids[row, column].tobytes() + u[row, column].tobytes()
            yield hashlib.sha256(operator + points + own).digest()
