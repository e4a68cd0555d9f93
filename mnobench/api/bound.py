"""Bounds on trained models, and what an estimator may look at to compute one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar

from torch import Tensor

from mnobench.api.band import Band
from mnobench.api.data import Samples
from mnobench.api.loss import Loss
from mnobench.api.model import Model
from mnobench.api.settings import Settings
from mnobench.api.space import Problem
from mnobench.api.structures.base import Structure

S = TypeVar("S", bound=Structure)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """An estimate of the quantity that a bound is about."""

    value: float
    stderr: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Bound:
    """An upper bound, with what it bounds and what kind of claim it is."""

    log10: float
    """The decimal logarithm of the bound, since many bounds overflow a float."""
    quantity: Literal["risk", "excess_risk", "rademacher", "quantile", "miss"]
    """A risk is the mean loss on new operators. A quantile is the loss that a `share` of functions
    stay within. A miss is the share of targets that lie outside a `band`."""
    loss: Loss | None
    """None for a miss, and for a Rademacher complexity of the outputs themselves."""
    kind: Literal["certificate", "expectation", "diagnostic", "calculator"]
    """A certificate holds with probability 1 - delta; an expectation on average over training
    sets. Diagnostics and calculators guarantee nothing about this model's risk, and a calculator
    is not set against it."""
    terms: Mapping[str, float] = field(default_factory=dict)
    """Finite numbers. Give those that may overflow as logarithms, named `ln_...` or `log10_...`."""
    dominant: str | None = None
    """The term that does most to make the bound loose."""
    assumptions: tuple[str, ...] = ()
    subject: Model | None = None
    """The predictor that it covers, if not `trial.model`."""
    points: Literal["test", "train"] = "test"
    """The query points over which the risk is taken. Say "train" if the bound rests on the
    training samples, which must then be known and independent. The core assumes "train" for a
    bound that reads no hold-out. If those points are not the test's, the loss is recorded as
    `<loss>@train`."""
    measurement: Measurement | None = None
    """For an excess risk or a complexity. The core always measures the others itself."""
    ceiling: float | None = None
    """The value at which it becomes vacuous, if not the ceiling of the loss."""
    companions: Mapping[str, "Bound"] = field(default_factory=dict)
    """Other results of the same computation, recorded as `<bound>:<key>`."""
    over: Literal["all", "ood", "worst-group"] = "all"
    """The operators that a risk averages over. Unless "all", it is recorded as `<loss>@<over>`."""
    share: float | None = None
    """For a quantile: the share of functions that it is about."""
    band: Band | None = None
    """For a miss: the band, which is stored in the record and with the saved model."""


class Trial(ABC):
    """A trained model and its data, as a `BoundEstimator` gets them. The harness makes it.

    Everything is on the CPU, and the test data are not available. A member that cannot be offered
    raises `NotApplicable`, as `train` does for a model that was trained elsewhere. Let that pass,
    and the bound is skipped with the reason.
    """

    model: Model
    problem: Problem
    noise: float
    """The sub-Gaussian proxy of the noise on the training targets, which has mean zero.

    Without outliers, the noise is Gaussian and this is its standard deviation."""
    delta: float
    seed: int

    @property
    @abstractmethod
    def train(self) -> Samples:
        """The samples that the model was fitted to, noise included."""

    @property
    @abstractmethod
    def clean_train(self) -> Samples:
        """The same samples without the noise."""

    @abstractmethod
    def structure(self, kind: type[S], model: Model | None = None) -> S:
        """The model's structure of that kind, checked against `forward`; else `NotApplicable`."""

    @abstractmethod
    def losses(self, model: Model, samples: Samples, loss: Loss) -> Tensor:
        """[A] float64: each operator's loss, averaged over its functions."""

    @abstractmethod
    def holdout(self, n_alpha: int | None = None) -> Samples:
        """Noiseless operators that played no part in training, scaling or selection.

        By default as many as the card says. A finite family may return fewer than asked for.
        """

    @abstractmethod
    def held_out(
        self, n_alpha: int | None = None, *, start: int = 0, ood: bool = False
    ) -> Iterator[tuple[Tensor, Samples]]:
        """The operators of `holdout` in pieces, as pairs of predictions and samples in float64.

        `start` skips so many operators, to get further ones from a generated family. With `ood`
        they come from the shifted distribution, and are not those of its test. If there are none,
        this raises `NotApplicable`. A rollout that has blown up is infinite from that frame on.
        """

    @abstractmethod
    def validated(self) -> Iterator[tuple[Tensor, Samples]]:
        """Like `held_out`, for the validation operators without noise, at the same nodes."""

    def out_of_fold(self) -> Iterator[tuple[Tensor, Samples, Tensor]] | None:
        """With `folds`: one operator of each separate draw, in pieces, each with its prediction by
        the fit that did not see it, and its fold [A]. None on any other card."""
        return None

    @abstractmethod
    def with_noise(self, samples: Samples) -> Samples:
        """Noiseless samples with the noise that training targets have."""

    @abstractmethod
    def refit(self, samples: Samples) -> Model:
        """A model fitted from scratch to other samples, with the same validation operators.

        It is independent of the training operators that are left out, or `NotApplicable`.
        """

    @abstractmethod
    def independent_units(self) -> str:
        """The assumption to state about the samples. `NotApplicable` if they are dependent."""


class BoundEstimator(Settings, ABC):
    """A method that computes an upper bound for a trained model.

    Write a subclass as a frozen, keyword-only dataclass, and define `estimate`. The harness calls
    it once for each trained model, with a `Trial` that holds the model and its data.

    An estimator has three duties:
    - Check every assumption of its theorem, and raise `NotApplicable` with the one that fails. The
      bound is then shown as skipped, with that reason. `Trial.independent_units` and
      `Trial.structure` do so for the commonest assumptions.
    - Return a `Bound` that says which quantity it bounds, in which loss, and what kind of claim it
      is. A certificate must hold with probability 1 - `trial.delta`.
    - Return the true value of the bound, however large. The harness marks it as vacuous.

    An estimator never sees test data. The harness measures the bounded quantity on them, and
    records the bound divided by that measurement as its tightness.
    """

    source: ClassVar[str | None] = None
    """The result of [WS] or [MDNP] that the bound is based on, if any."""
    retrains: ClassVar[bool] = False
    """Whether it fits further models. Such a bound runs only where a suite names it."""
    reads_folds: ClassVar[bool] = False
    """Whether it works from `Trial.out_of_fold`. Others are skipped on a card with `folds`."""

    @abstractmethod
    def estimate(self, trial: Trial) -> Bound:
        """The bound for `trial.model`."""
