"""A PAC-Bayes certificate from the training operators alone."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import (
    Bound,
    BoundEstimator,
    ClippedRelL2,
    Count,
    Fraction,
    NonNegative,
    Positive,
    Streams,
    Trial,
)
from mnobench_bounds.formulas.pac_bayes import ln_confidence, pac_bayes_draw
from mnobench_bounds.subspace import Subspace


@dataclass(frozen=True, kw_only=True)
class PacBayes(BoundEstimator):
    """A PAC-Bayes limit for the mean of min(1, relative L2 error), with no held-out operators.

    The architecture is fitted again to some of the training operators. That fit is the centre of a
    Gaussian prior on a few directions in parameter space. A posterior is fitted to the other n
    operators, and one model w is drawn from it. With probability 1 - delta,

        n kl(train || risk) <= ln posterior(w) - ln prior(w) + cost + ln(2 sqrt(n) / delta).

    The certificate covers the drawn model, and not the model on the leaderboard.
    """

    retrains: ClassVar = True

    prior_share: Fraction = 0.5
    """The share of the training operators to which the prior is fitted."""
    directions: Count = 8
    """The number of directions in parameter space along which the posterior may move."""
    sigma0: tuple[Positive, ...] = (0.01, 0.1)
    """Standard deviations of the prior to try. One unit changes the predictions by about the prior
    model's error. The best is taken, at a cost of ln(their number)."""
    floor: NonNegative = 0.0
    """The least denominator of the relative error, as a root mean square of the target."""

    def __post_init__(self) -> None:
        if not self.sigma0 or not self.prior_share:
            raise ValueError("expected one or more `sigma0`, and a `prior_share` above 0")

    def estimate(self, trial: Trial) -> Bound:
        trial.independent_units()
        unit, loss = trial.problem.unit, ClippedRelL2(floor=self.floor)
        seen = int(self.prior_share * len(trial.train))
        if seen == 0:
            raise NotApplicable(f"needs {math.ceil(1 / self.prior_share)} or more training {unit}s")
        prior, unseen = trial.refit(trial.train[:seen]), trial.clean_train[seen:]
        prior_loss = trial.losses(prior, unseen, loss).mean().item()
        subspace = Subspace(prior, trial.train[:seen], self.directions, self.floor)

        n, cost = len(unseen), math.log(len(self.sigma0))
        grams, nats = subspace.grams(unseen), cost + ln_confidence(n, trial.delta)
        fits = (_fit_posterior(grams, sigma0, nats, n) for sigma0 in self.sigma0)
        posterior = min(fits, key=lambda fit: fit.estimate)
        # torch's generator also made the prior's first weights, and the draw must be independent.
        noise = Streams.seeded(trial.seed, "pac-bayes").normal(len(subspace))
        w = posterior.mean + posterior.sigma * noise
        model = subspace.at(w)
        train = trial.losses(model, unseen, loss).mean().item()
        result = pac_bayes_draw(
            w0=[0.0] * len(subspace),
            sigma0=posterior.sigma0,
            mean=posterior.mean.tolist(),
            sigma=posterior.sigma.tolist(),
            w=w.tolist(),
            train_loss=train,
            n=n,
            cost=cost,
            delta=trial.delta,
        )
        risk = result.pop("risk")
        facts = {"n": n, "directions": len(subspace), "sigma0": posterior.sigma0}
        return Bound(
            log10=math.log10(max(risk, 1e-300)),
            quantity="risk",
            loss=loss,
            kind="certificate",
            subject=model,
            points="train",
            terms={"train": train, "slack": risk - train, "prior_loss": prior_loss}
            | result
            | facts,
            dominant="slack",
            assumptions=(f"it covers one model drawn near a fit to {seen:,} of the {unit}s",),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Posterior:
    sigma0: float
    mean: Tensor
    sigma: Tensor
    estimate: float
    """An approximation of the certificate that this posterior will give."""


def _fit_posterior(grams: Tensor, sigma0: float, nats: float, n: int) -> _Posterior:
    """The diagonal Gaussian that minimises a smooth approximation of the certificate.

    The certificate holds for any posterior, so the linearised errors in `grams` are good enough.
    """

    def certificate(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        state = torch.tensor(flat, requires_grad=True)
        centre, ln_spread = state.view(2, directions)  # in units of sigma0
        point, variance = torch.cat([centre.new_ones(1), sigma0 * centre]), (2 * ln_spread).exp()
        blur = grams.diagonal(dim1=1, dim2=2)[:, 1:] @ (sigma0**2 * variance)
        errors = n * (grams @ point @ point + blur).clamp(1e-30, 1).sqrt().mean()
        budget = ((centre**2 + variance - 1) / 2 - ln_spread).sum() + nats
        total = errors + (2 * errors * budget).sqrt() + budget
        return total.item(), torch.autograd.grad(total, state)[0].numpy()

    directions = grams.shape[1] - 1
    best = np.zeros(2 * directions)
    if directions:
        best = scipy.optimize.minimize(
            certificate, best, jac=True, method="L-BFGS-B", options={"maxiter": 50}
        ).x
    centre, ln_spread = torch.from_numpy(best).view(2, directions)
    return _Posterior(
        sigma0=sigma0,
        mean=sigma0 * centre,
        sigma=sigma0 * ln_spread.exp(),
        estimate=certificate(best)[0] / n,
    )
