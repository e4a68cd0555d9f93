"""The one trainer that every gradient-trained model gets."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm

from mnobench.api import Samples, Training
from mnobench.api.data import select
from mnobench.errors import MnobenchError, NumericalError
from mnobench.fitting.optimizer import Soap
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.predict import check_shape

_FLOOR = 0.05  # of the typical target size: smaller targets get no extra weight in training


@dataclass(frozen=True, kw_only=True, eq=False)
class Trainer(Training):
    history: list[dict[str, float]] = field(default_factory=list)

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        """The root mean square of the targets, and their spread about each channel's mean."""
        y = self.samples.y[:4096].flatten(0, 2).double()
        size = y.square().mean().sqrt().item() or 1.0
        return size, y.var(0, correction=0).mean().sqrt().item() or size

    def _losses(self, prediction: Tensor, y: Tensor) -> Tensor:
        """[A, U], free of units."""
        size, spread = self._sizes
        if self.recipe.loss == "mse":
            return (prediction - y).square().mean((2, 3)) / spread**2
        floor = _FLOOR * size * math.sqrt(y.shape[2] * y.shape[3])
        return vector_norm(prediction - y, dim=(2, 3)) / vector_norm(y, dim=(2, 3)).clamp(min=floor)

    def error(self, model: nn.Module) -> float:
        return Fitted(model).losses(self.validation, self._losses).mean().item()

    def minimize(
        self,
        model: nn.Module,
        *,
        penalty: Callable[[], Tensor] | None = None,
        after_step: Callable[[], None] | None = None,
        objective: Callable[[Samples], Tensor] | None = None,
    ) -> None:
        recipe = self.recipe
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        if not parameters:
            raise MnobenchError("the model has no parameters to train; override `fit`")
        optimizer = Soap(
            parameters,
            # In a short run, old gradients belong to a model that has long since changed.
            memory=min(max(round(math.sqrt(recipe.steps) / 3), 4), 20),
            weight_decay=recipe.weight_decay,
            rotate=recipe.optimizer == "soap",
        )
        project = torch.no_grad()(after_step or (lambda: None))
        # Targets far from zero make every relative error tiny; the gradients must not follow.
        size, spread = self._sizes
        gain = size / spread if recipe.loss == "rel_l2" else 1.0
        checks = {math.ceil(recipe.steps * (i + 1) / recipe.checks) for i in range(recipe.checks)}

        project()
        start, initial = time.perf_counter(), self.error(model)
        best, best_state = math.inf, {}
        model.train()
        for step, batch in zip(range(1, recipe.steps + 1), self._batches(), strict=False):
            if objective is None:
                loss = self._losses(check_shape(model(batch.inputs), batch.y), batch.y).mean()
            else:
                loss = objective(batch)
            total = (loss if penalty is None else loss + penalty()) * gain
            gradients = torch.autograd.grad(total, parameters, materialize_grads=True)
            try:
                optimizer.step(gradients, self._learning_rate(step))
            except torch.linalg.LinAlgError as failure:
                raise _diverged(step, "the gradients are not finite") from failure
            project()
            if step in checks:
                point = {"step": step, "train": loss.item(), "validation": self.error(model)}
                if not all(map(math.isfinite, point.values())):
                    raise _diverged(step, "the loss is not finite")
                self.history.append(point | {"seconds": time.perf_counter() - start})
                if point["validation"] < best:
                    best = point["validation"]
                    best_state = {name: t.clone() for name, t in model.state_dict().items()}
        if best > 2 * max(initial, 1.0):  # clipping can keep a runaway model finite
            raise _diverged(recipe.steps, f"validation error rose from {initial:.3g} to {best:.3g}")
        model.load_state_dict(best_state)
        model.eval()

    def _learning_rate(self, step: int) -> float:
        steps = self.recipe.steps
        rise = max(1.0, self.recipe.warmup * steps)
        return self.recipe.lr * min(step / rise, (steps + 1 - step) / (steps + 1 - rise), 1.0)

    def _batches(self) -> Iterator[Samples]:
        """Endless batches, the same for every model. An epoch shows each function about once."""
        samples, recipe = self.samples, self.recipe
        generator = torch.Generator().manual_seed(self.seed)
        n_alpha, n_u, n_x, _ = samples.y.shape
        functions = min(n_u, max(recipe.batch_n_u, recipe.batch // n_alpha))
        operators = min(n_alpha, max(1, recipe.batch // functions))
        while True:
            columns = torch.rand(n_alpha, n_u, generator=generator).argsort(1)
            for first in range(0, n_u - functions + 1, functions):
                rows = torch.randperm(n_alpha, generator=generator)
                rows = rows[: n_alpha - n_alpha % operators].view(-1, operators)
                picks = columns[rows, first : first + functions]
                for chosen, own in zip(rows, picks, strict=True):
                    points = None
                    if n_x > recipe.batch_n_x:
                        points = torch.randperm(n_x, generator=generator)[: recipe.batch_n_x]
                        points = points.sort().values
                    yield select(samples, chosen, own, points)


def _diverged(step: int, sign: str) -> NumericalError:
    return NumericalError(f"training diverged by step {step}: {sign}. Try a lower `training.lr`.")
