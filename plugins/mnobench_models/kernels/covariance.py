"""The covariance of `gp`, whose settings maximise the marginal likelihood."""

import math
from typing import Any

import torch
from torch import Tensor, nn

_JITTER = 1e-10  # the least noise, as a share of the prior variance
_MOST_MIXED = 12  # inputs; the mixtures of more would have too many settings for few samples
_PRIOR_LENGTHS, _PRIOR_MIX = 0.02, 0.3  # weak penalties on the squares of their changes
_LIMITS = {"lengths": (-3, 7), "mix": (-30, 30), "weights": (-25, 5), "warp.bend": (-8, 12)}


class Warp(nn.Module):
    """A Box-Cox power for each input, scaled to [-1, 1] on the samples, and linear beyond them."""

    low: Tensor
    high: Tensor
    origin: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        for name, value in {"low": 1.0, "high": 2.0, "origin": 0.0}.items():
            self.register_buffer(name, torch.full((inputs,), value, dtype=torch.float64))
        self.bend = nn.Parameter(torch.zeros(inputs, dtype=torch.float64))
        """The power, times the logarithm of the ratio of the ends."""

    @torch.no_grad()
    def calibrate(self, z: Tensor) -> None:
        """An input starts on a logarithmic scale if that makes its samples more symmetric."""
        low, high = z.aminmax(dim=0)
        high = high.where(high > low, low + low.abs() + 1)
        self.low.copy_(low)
        self.high.copy_(high)
        self.origin.copy_((2 * low - high).where((low <= 0) | (2 * low > high), 0))
        self.bend.zero_()
        skew = self(z).mean(0).abs()
        self.bend.copy_(self._span)
        self.bend.mul_(self(z).mean(0).abs() < skew + 0.1)

    @property
    def _span(self) -> Tensor:
        return ((self.high - self.origin) / (self.low - self.origin)).log()

    def forward(self, z: Tensor) -> Tensor:
        inside, bend = z.maximum(self.low).minimum(self.high), self.bend + 1e-6
        shifted = inside - self.origin
        grown = (bend * (shifted / (self.low - self.origin)).log() / self._span).exp()
        beyond = (z - inside) * bend * grown / (shifted * self._span)
        return 2 * (grown - 1 + beyond) / (bend.exp() - 1) - 1


def _squares(first: Tensor, second: Tensor) -> Tensor:
    sizes = (first * first).sum(1)[:, None] + (second * second).sum(1)
    return (sizes - 2 * first @ second.T).clamp(min=0)


class Covariance(nn.Module):
    """The sum of a linear trend, a Gaussian kernel with a length for each warped input, and a
    Gaussian and a Matern 5/2 kernel on learnt mixtures of those inputs.

    On logarithms, such a mixture is a product of powers, as a dimensionless number is.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.warp, self._usual = Warp(inputs), math.log(1.5 * inputs**0.5)
        mixed = inputs if inputs <= _MOST_MIXED else 0
        self.lengths = nn.Parameter(torch.full((2, inputs), self._usual, dtype=torch.float64))
        self.mix = nn.Parameter(torch.zeros(mixed, mixed, dtype=torch.float64))
        self.weights = nn.Parameter(torch.tensor([-3, -3, 0, -2, -9], dtype=torch.float64))
        """The logarithms of the factors in `forward`, and of the noise."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """[N, M], for inputs [N, D] and [M, D]."""
        both, lengths = (self.warp(first), self.warp(second)), self.lengths.exp()
        plain, rough, rate, trend, _ = self.weights.exp()
        mixed = _squares(*((z + z @ self.mix if len(self.mix) else z) / lengths[0] for z in both))
        apart = _squares(*(z / lengths[1] for z in both))
        r = rate * (5 * mixed + 1e-20).sqrt()
        total = (mixed / -2).exp() + rough * (1 + r + r * r / 3) * (-r).exp()
        return total + plain * (apart / -2).exp() + trend * (1 + both[0] @ both[1].T)

    def factor(self, z: Tensor) -> Tensor:
        """The Cholesky factor of the samples' covariance, with their noise."""
        gram = self(z, z)
        noise = self.weights[-1].exp() + _JITTER * gram.diagonal().mean().detach()
        return torch.linalg.cholesky(gram.diagonal_scatter(gram.diagonal() + noise))

    def _misfit(self, z: Tensor, columns: Tensor) -> Tensor:
        """Minus the log-likelihood for each sample. Each column has its best variance, and counts
        in proportion to its size."""
        factor, sizes = self.factor(z), columns.norm(dim=0)
        squares = torch.linalg.solve_triangular(factor, columns, upper=False).square().sum(0)
        prior = _PRIOR_LENGTHS * (self.lengths[0] - self._usual).square().sum()
        prior = prior + _PRIOR_MIX * self.mix.square().sum()
        return squares.log() @ sizes / (2 * sizes.sum()) + (
            factor.diagonal().log().sum() + prior
        ) / len(z)

    @torch.enable_grad()
    def fit(self, z: Tensor, columns: Tensor, iterations: int) -> None:
        """For outputs [N, K] that are uncorrelated, such as principal components."""
        from scipy.optimize import minimize

        named = dict(self.named_parameters())
        parameters = [*named.values()]
        best = math.inf, nn.utils.parameters_to_vector(parameters).detach()

        def objective(flat: Any) -> tuple[float, Any]:
            nonlocal best
            _assign(parameters, point := z.new_tensor(flat))
            try:
                value = self._misfit(z, columns)
            except torch.linalg.LinAlgError:
                return best[0] + 1, 0 * flat
            best = (value.item(), point) if value < best[0] else best
            slopes = torch.autograd.grad(value, parameters, materialize_grads=True)
            return value.item(), nn.utils.parameters_to_vector(slopes).cpu().numpy()

        limits = [_LIMITS[name] for name, values in named.items() for _ in range(values.numel())]
        options = {"maxfun": iterations, "maxiter": iterations}
        minimize(
            objective,
            best[1].cpu().numpy(),
            jac=True,
            method="L-BFGS-B",
            bounds=limits,
            options=options,
        )
        _assign(parameters, best[1])


@torch.no_grad()
def _assign(parameters: list[nn.Parameter], flat: Tensor) -> None:
    parts = flat.split([parameter.numel() for parameter in parameters])
    for parameter, values in zip(parameters, parts, strict=True):
        parameter.copy_(values.view_as(parameter))
