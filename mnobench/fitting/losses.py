"""Runs a recipe's loss, whoever wrote it, and checks what it returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from mnobench.api import Family, Samples, Space, TrainingLoss
from mnobench.api.data import copied
from mnobench.api.precision import in_float32
from mnobench.errors import InputError, MnobenchError, NotApplicable, NumericalError, describe
from mnobench.identity.component import Part
from mnobench.scoring.fitted import unpadded

Restate = Callable[[Tensor, Samples], tuple[Tensor, Samples]]
"""Turns a prediction and its batch from an inner model's terms into those of the card."""

_OPERATORS, _VALUES = 4096, 2**24  # the most to prepare a loss on; the values only if it is a copy


@contextmanager
def running(part: Part) -> Iterator[None]:
    """Surrounds a call of a foreign component: its errors get its name, and its reads are noted."""
    if not part.foreign:
        yield
        return
    try:
        with part.noting_reads():
            yield
    except (NotApplicable, InputError, NumericalError) as error:
        raise type(error)(f'the {part.kind} "{part.name}": {error}') from error
    except Exception as error:
        kind = NumericalError if isinstance(error, torch.linalg.LinAlgError) else MnobenchError
        raise kind(f'the {part.kind} "{part.name}" failed: {describe(error)}') from error


class BatchLoss:
    """A loss that is prepared for some training samples. Call it for the values [A, U]."""

    def __init__(
        self,
        part: Part[TrainingLoss],
        samples: Samples,
        space: Space,
        *,
        family: Family | None,
        restate: Restate,
        device: str,
    ) -> None:
        self._part, self._family, self._restate, self._device = part, family, restate, device
        loss, samples = part.component, samples[:_OPERATORS]
        on_grid = space.grid and samples.inputs.shared and samples.y.shape[2] == space.size
        if loss.needs_whole_grid and not on_grid:
            raise NotApplicable(f"the loss {part.name} needs training targets on a grid")
        if loss.physical and type(loss).prepared is not TrainingLoss.prepared:
            few = samples[: max(1, _VALUES // (samples.y[0].numel() + samples.inputs.u[0].numel()))]
            samples = self._physical(few.y, few)[1]
        with running(part):
            self._loss = loss.prepared(samples, space)
            if not isinstance(self._loss, TrainingLoss):
                got = type(self._loss).__name__
                raise MnobenchError(f"`prepared` returned a {got}; expected a TrainingLoss")
            self.gain = self._loss.gain

    def __call__(self, prediction: Tensor, batch: Samples) -> Tensor:
        return in_float32(self._values, prediction, batch)

    def _values(self, prediction: Tensor, batch: Samples) -> Tensor:
        if not self._loss.physical:
            return self._checked(prediction, batch)
        runs = unpadded(*self._physical(prediction, batch))
        return torch.cat([self._checked(p.float(), replace(s, y=s.y.float())) for p, s in runs])

    def _physical(self, prediction: Tensor, batch: Samples) -> tuple[Tensor, Samples]:
        """In the card's terms, and as a copy that the loss may change."""
        batch = copied(replace(batch, y=batch.y.float())).to(self._device)
        return self._restate(prediction.float().to(self._device), batch)

    def _checked(self, prediction: Tensor, batch: Samples) -> Tensor:
        if not self._part.foreign:
            return self._loss.per_batch(prediction, batch, self._family)
        with running(self._part):
            losses = self._loss.per_batch(prediction, batch, self._family)
            if not isinstance(losses, Tensor) or losses.shape != batch.ids.shape:
                got = f"shape {list(losses.shape)}" if isinstance(losses, Tensor) else "no tensor"
                raise MnobenchError(
                    f"`per_batch` returned {got}; expected {list(batch.ids.shape)}, one value for "
                    "each operator and function"
                )
            if prediction.requires_grad and not losses.requires_grad:
                raise MnobenchError(
                    "its values have no gradient. Compute them from the prediction with torch, "
                    "without `detach` or NumPy"
                )
            # Reading a value stalls a GPU, so steps leave this to the validation checks.
            if not losses.requires_grad and losses.isnan().any() and prediction.isfinite().all():
                raise NumericalError("`per_batch` returned NaN for a finite prediction")
        return losses
