"""A law for the squared error in the three sample sizes and the noise, with intervals.

    error^2 = floor + a n_alpha^-p + b (n_alpha n_u)^-q + c (n_alpha n_u n_x)^-r
              + d noise^2 (n_alpha n_u n_x)^-s

Each level of the sampling adds a term in the number of its independent draws. Theorem 3.5 of [WS]
has the first and the last, with p = s = 1 up to logarithms.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mnobench.errors import NotApplicable
from mnobench.results.uncertainty.noise import Margins, combined, student
from mnobench.results.uncertainty.seeds import MIN_SEEDS

Array = NDArray[np.float64]
SIZES = ("n_alpha", "n_u", "n_x")
EXPONENTS = (0.02, 8.0)
MAX_SCATTER, MAX_MISS, MIN_EXPLAINED = 1.5, 2.0, 0.8
_MIN_APART = 0.02  # two sizes count as tied if they correlate by more than 1 minus this
_SMALLEST = 1e-12  # least coefficient, relative to the error; at 0 its exponent has no gradient


class Design(NamedTuple):
    n_alpha: int
    n_u: int
    n_x: int
    noise: float = 0.0


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Term:
    """A power of the product of some sizes."""

    name: str
    sizes: tuple[str, ...]


def swept(designs: Sequence[Design]) -> list[str]:
    return [name for name in Design._fields if len({getattr(d, name) for d in designs}) > 1]


def log_sizes(designs: Sequence[Design]) -> dict[str, Array] | None:
    """ln of each size that varies. None if the sweep ties one to the others."""
    logs = {n: np.log([getattr(d, n) for d in designs]) for n in swept(designs) if n in SIZES}
    if len(logs) > 1 and np.linalg.eigvalsh(np.corrcoef([*logs.values()]))[0] < _MIN_APART:
        return None
    return logs


def _terms(designs: Sequence[Design], shared_points: bool) -> list[Term]:
    # Nodes that all functions share leave the same gaps however many functions there are.
    points = Term("nodes", ("n_x",)) if shared_points else Term("points", SIZES)
    terms = (Term("operators", SIZES[:1]), Term("inputs", SIZES[:2]), points, Term("noise", SIZES))
    varied = swept(designs)
    return [term for term, name in zip(terms, Design._fields, strict=True) if name in varied]


class _Form:
    """The law as a function of theta, which holds the floor, the coefficients and the exponents.

    Sizes are measured relative to the middle of the sweep, which keeps the coefficients similar in
    magnitude.
    """

    def __init__(self, terms: Sequence[Term], designs: Array) -> None:
        self.terms = terms
        self._uses = np.array([[size in term.sizes for term in terms] for size in SIZES], float)
        self._middle = np.log(designs[:, :3]).mean(0)
        self._noisy = np.array([term.name == "noise" for term in terms])
        self._noise = designs[:, 3].max() or 1.0

    def _logs(self, designs: Array) -> Array:
        return np.asarray((np.log(designs[:, :3]) - self._middle) @ self._uses)

    def basis(self, exponents: Array, designs: Array) -> Array:
        """[designs, 1 + terms]: what each coefficient multiplies."""
        gains = np.where(self._noisy, (designs[:, 3:] / self._noise) ** 2, 1)
        powers = gains * np.exp(-exponents * self._logs(designs))
        return np.column_stack([np.ones(len(designs)), powers])

    def parts(self, theta: Array, designs: Array) -> Array:
        count = len(self.terms) + 1
        return self.basis(theta[count:], designs) * theta[:count]

    def gradient(self, theta: Array, designs: Array, kept: Array | float = 1.0) -> Array:
        """[designs, theta], of the sum of the parts for which `kept` is 1."""
        count = len(self.terms) + 1
        basis = self.basis(theta[count:], designs) * kept
        return np.hstack([basis, -(basis * theta[:count])[:, 1:] * self._logs(designs)])

    def log(self, theta: Array, designs: Array) -> Array:
        return np.asarray(np.log(self.parts(theta, designs).sum(1)))

    def log_gradient(self, theta: Array, designs: Array) -> Array:
        return self.gradient(theta, designs) / self.parts(theta, designs).sum(1, keepdims=True)

    def solve(self, designs: Array, logs: Array) -> Array:
        """Least squares on logarithms, from the best few of a grid of exponents."""
        from scipy.optimize import least_squares, nnls  # slow to load, and most pages fit no law

        count, starts = len(self.terms), []
        for exponents in map(np.array, itertools.product((0.4, 1.0, 2.5), repeat=count)):
            relative = self.basis(exponents, designs) / np.exp(logs)[:, None]
            scale = np.linalg.norm(relative, axis=0).clip(1e-300)
            weights, misfit = nnls(relative / scale, np.ones(len(logs)))
            starts.append((misfit, [*(weights / scale).clip(2 * _SMALLEST), *exponents]))
        low = [_SMALLEST] * (count + 1) + [EXPONENTS[0]] * count
        high = [np.inf] * (count + 1) + [EXPONENTS[1]] * count
        fits = (
            least_squares(
                lambda theta: self.log(theta, designs) - logs,
                start,
                lambda theta: self.log_gradient(theta, designs),
                bounds=(low, high),
                max_nfev=200,
            )
            for _, start in sorted(starts)[:3]
        )
        return np.asarray(min(fits, key=lambda fit: fit.cost).x)


class Law:
    """The law fitted to errors by design and seed. Raises `NotApplicable` if there are too few.

    It describes the geometric mean over seeds. `power` is 2 if the errors are not yet squared.
    `test_noise` is that of the test which all designs share. It moves the level of the whole law.
    """

    def __init__(
        self,
        errors: Mapping[Design, Mapping[int, float]],
        *,
        power: int = 1,
        shared_points: bool = False,
        test_noise: Margins | None = None,
    ) -> None:
        self.designs = sorted(errors, key=lambda design: (math.prod(design[:3]), design))
        self.power, self.shared_points = power, shared_points
        self._test_noise = test_noise or Margins()
        self.terms = _terms(self.designs, shared_points)
        if max(len({design[axis] for design in errors}) for axis in range(3)) < 3:
            raise NotApplicable("needs three or more values of n_alpha, n_u or n_x")
        if len(errors) < (needed := 2 * len(self.terms) + 3):
            raise NotApplicable(f"needs {needed} or more designs, and the sweep has {len(errors)}")

        seeds = sorted({seed for by_seed in errors.values() for seed in by_seed})
        table = [[errors[design].get(seed, np.nan) for design in self.designs] for seed in seeds]
        logs = power * np.log(np.clip(table, 1e-30, 1e30))  # [seeds, designs]
        self._level = float(np.nanmean(logs))
        logs -= self._level
        designs, means = np.array(self.designs, float), np.nanmean(logs, axis=0)
        self._form = form = _Form(self.terms, designs)
        self._theta = form.solve(designs, means)

        residuals = means - form.log(self._theta, designs)
        freedom = len(means) - len(self._theta)
        deviation = math.sqrt(residuals @ residuals / freedom)
        self.scatter = math.exp(deviation)
        """The typical factor between the law and a measured squared error."""
        variance = float(means.var(ddof=1))
        self.explained = max(0.0, 1 - deviation**2 / variance) if variance > 1e-12 else 0.0
        """The share of the variance of the log error that the law explains, adjusted."""
        self.miss = self._backtest(designs, means)
        """The typical factor by which a fit without the largest fifth of the sweep misses it."""

        influence = _inverse(form.log_gradient(self._theta, designs))  # [theta, designs]
        self._spreads = [student(freedom + 1) * deviation * influence]
        # A seed draws the same operators at every design, so its noise does not average out.
        counts = np.isfinite(logs).sum(0)
        if len(seeds) >= MIN_SEEDS:
            seed_noise = np.nan_to_num(logs - means) / np.sqrt(counts * (counts - 1)).clip(1)
            self._spreads.append(student(len(seeds)) * influence @ seed_noise.T)

    def _backtest(self, designs: Array, means: Array) -> float:
        cut = len(means) - max(1, len(means) // 5)
        theta = self._form.solve(designs[:cut], means[:cut])
        misses = means[cut:] - self._form.log(theta, designs[cut:])
        return math.exp(math.sqrt(np.square(misses).mean()))

    @property
    def unreliable(self) -> str | None:
        """The reason why the law must not be extrapolated, or None."""
        if log_sizes(self.designs) is None:
            return "the sizes do not vary independently, so their effects cannot be told apart"
        if self.explained < MIN_EXPLAINED:
            return (
                f"the law explains {self.explained:.0%} of the variation in the error, "
                f"and {MIN_EXPLAINED:.0%} is needed"
            )
        if self.scatter > MAX_SCATTER:
            return (
                f"errors scatter about the law by a factor of {self.scatter:.3g}, "
                f"and {MAX_SCATTER:g} is allowed"
            )
        if self.miss > MAX_MISS:
            return (
                f"fitted without the largest designs, the law misses them by a factor of "
                f"{self.miss:.3g}, and {MAX_MISS:g} is allowed"
            )
        return None

    def _margin(self, gradient: Array) -> float:
        """The half-width of a linearised interval: from the residuals or the seeds, if wider."""
        return max(float(np.linalg.norm(gradient @ spread)) for spread in self._spreads)

    def _error(self, square: float) -> float:
        return float((max(square, 0.0) * math.exp(self._level)) ** (1 / self.power))

    def exponent(self, term: Term) -> Estimate | None:
        """A term's exponent in the squared error, or None if the sweep cannot tell it from 0."""
        index = 1 + len(self.terms) + self.terms.index(term)
        value, margin = float(self._theta[index]), self._margin(np.eye(len(self._theta))[index])
        determined = margin < value < 0.999 * EXPONENTS[1]
        return Estimate(value, value - margin, value + margin) if determined else None

    def shares(self, design: Design) -> dict[str, float]:
        """How much of the squared error each term makes up."""
        (parts,) = self._form.parts(self._theta, np.array([design], float))
        names = ("floor", *(term.name for term in self.terms))
        return dict(zip(names, (parts / parts.sum()).tolist(), strict=True))

    def powers(self) -> dict[str, tuple[float, float]]:
        """The constant and the exponent of each term, as in the formula above, and the floor."""
        at = self.designs[-1]._replace(noise=1.0)
        floor, *parts = math.exp(self._level) * self._form.parts(self._theta, np.array([at]))[0]
        found = {"floor": (float(floor), 0.0)}
        exponents = self._theta[len(parts) + 1 :].tolist()
        for term, part, exponent in zip(self.terms, parts, exponents, strict=True):
            size = math.prod(getattr(at, name) for name in term.sizes)
            found[term.name] = (float(part * size**exponent), exponent)
        return found

    def values(self, designs: Array) -> Array:
        """The error at each row of (n_alpha, n_u, n_x, noise)."""
        return np.exp((self._form.log(self._theta, designs) + self._level) / self.power)

    def predict(self, design: Design) -> Estimate:
        """The predicted error. Its interval is for the law, not for the error of one more run."""
        at = np.array([design], float)
        margin = self._margin(self._form.log_gradient(self._theta, at)[0]) / self.power
        value = float(self.values(at)[0])
        return Estimate(value, *combined(Margins(margin, margin), self._test_noise).around(value))

    def limit(self, n_alpha: int) -> Estimate:
        """The error that is left with unlimited inputs and points."""
        at = np.array([self.designs[-1]._replace(n_alpha=n_alpha)], float)
        kept = np.array([1, *(term.name == "operators" for term in self.terms)], float)
        value = float(self._form.parts(self._theta, at)[0] @ kept)
        margin = self._margin(self._form.gradient(self._theta, at, kept)[0])
        low, high = Margins(*(self.power * side for side in self._test_noise)).around(value)
        below, above = (math.hypot(margin, end - value) for end in (low, high))
        return Estimate(*map(self._error, (value, value - below, value + above)))


def _inverse(matrix: Array) -> Array:
    """A left inverse that is huge, not zero, in directions that the sweep cannot determine."""
    scale = np.linalg.norm(matrix, axis=0).clip(1e-100)
    left, values, right = np.linalg.svd(matrix / scale, full_matrices=False)
    return np.asarray((right.T / values.clip(1e-9)) @ left.T / scale[:, None])
