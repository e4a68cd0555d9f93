"""Exact vector-valued kernel regression."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from mnobench import NumericalError
from mnobench.api import Count, KernelLayer, Problem, Training
from mnobench_models.kernels import matrices
from mnobench_models.kernels.limit import Limit, Path, norm_in
from mnobench_models.kernels.machine import KernelMachine, input_columns
from mnobench_models.kernels.ridge import exact_solver
from mnobench_models.kernels.shallow import ShallowArchitecture, decades


@dataclass(frozen=True, kw_only=True)
class ExactKernel(ShallowArchitecture):
    """The minimiser of sum_i |f(alpha_i, u_i) - y_i|^2 + ridge |f|^2 for the kernel k M.

    k is a kernel on alpha times a kernel on u, and f gives the values on all output nodes. With N
    training functions it takes N^2 memory and N^3 time.
    """

    from_scratch = True

    search_rows: Count = 1024
    """The number of training functions used to compare kernels. The ridge is chosen on all."""

    def build(self, problem: Problem) -> KernelMachine:
        return KernelMachine(problem, standardise=self.standardise)

    def working_bytes(self, problem: Problem, functions: int) -> int:
        squares = 1 if self.M == "identity" else 4  # an eigendecomposition needs room to work
        outputs = problem.v.size * problem.v.channels
        per_row = squares * functions + 3 * outputs + 4 * input_columns(problem)
        return 8 * (functions * per_row + self.matrix_values(problem))

    def fit(self, model: KernelMachine, training: Training) -> None:
        training = self.prepare(model, training, "use `sketched-kernel`")
        mixing = self.output_matrix(model, training)
        kernel, start, model.cost = self.choose_kernel(model, training, self.search_rows, mixing)
        z, targets = model.rows(training.samples), model.targets(training.samples.y)
        directions = None
        if mixing is None and self.ridge is None and len(z) > self.search_rows:
            directions = matrices.leading(targets[:: len(z) // self.search_rows])
        few = targets if directions is None else targets @ directions.T
        layer = KernelLayer(kernel=kernel, centres=z, weights=model.weights, mixing=mixing)
        trial = layer if directions is None else replace(layer, mixing=directions)
        inside = partial(Limit(self.radius).fit, norm_in(layer))
        path = Path(partial(inside, exact_solver(kernel, z, few, mixing)))
        best: tuple[float, float, Tensor] | None = None

        def error(ridge: float) -> float:
            nonlocal best
            ridge, weights = path(ridge)
            if weights is None:
                return torch.inf
            model.adopt(replace(trial, weights=weights))
            value = training.error(model) if self.ridge is None else 0.0
            if best is None or value < best[0]:
                best = (value, ridge, weights)
            return value

        if self.ridge is not None:
            error(self.ridge)
        else:
            cheap = mixing is not None or len(z) <= self.search_rows
            knob = self.ridges(start, scan=4) if cheap else decades(start)
            # If every ridge near the start is too small to factorise, come down from a large one.
            for ridges in (knob, self.ridges(1.0, scan=4)):
                if best is None:
                    path.choose(ridges, error)
        if best is None:
            raise NumericalError("the Gram matrix is singular to rounding. Try a larger `ridge`.")
        _, model.ridge, weights = best
        if directions is not None:
            del path  # frees its Gram matrix
            model.ridge, every_output = inside(exact_solver(kernel, z, targets, None), model.ridge)
            assert every_output is not None  # the search has factorised the same matrix
            weights = every_output
        model.adopt(replace(layer, weights=weights))
