"""MIONet (Jin, Meng and Lu, 2022), with alpha and u as its two inputs."""

from dataclasses import dataclass

from mnobench.api import Count, Problem
from mnobench_models.mno import MNOModel
from mnobench_models.products import OperatorArchitecture


@dataclass(frozen=True, kw_only=True)
class MIONet(OperatorArchitecture):
    """sum_k l_k(alpha) b_k(u) tau_k(x): an MNO with one term for each output of l."""

    from_scratch = True

    rank: Count | None = None
    """The number of terms. By default 2 * `width`."""

    def build(self, problem: Problem) -> MNOModel:
        return MNOModel(problem, self, self.rank or 2 * self.width, 1)
