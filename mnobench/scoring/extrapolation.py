"""Finds the inputs of a saved model that lie outside what it was trained on."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from mnobench.api import Inputs, Space
from mnobench.errors import InputError
from mnobench.scoring.familiarity import Familiarity

_BEYOND_SEEN = 0.05  # widens the range of the training alphas, which new draws often just exceed
_BEYOND_DOMAIN = 0.05  # of an axis, whose last node may be the middle of a cell
_FAR, _ENOUGH = 2, 19  # times the greatest usual distance, once so many of those are known


def parameters_outside(
    alpha: Tensor, space: Space, seen: Sequence[tuple[float, float]]
) -> Iterator[str]:
    """`seen` are the ranges of the training samples, for a space that declares none."""
    limits = [(r.low, r.high) for r in space.ranges] or seen
    if not alpha.numel() or alpha.shape[-1] != len(limits):
        return
    if not alpha.isfinite().all():
        raise InputError("alpha: expected finite numbers, got NaN or infinity")
    for bounds, values in zip(space.ranges, alpha.unbind(-1), strict=False):
        if bounds.log and (values <= 0).any():
            raise InputError(
                f"alpha: {bounds.name} is scaled by its logarithm, so it must be above 0; got "
                f"{values.min():.4g}"
            )
    for name, (low, high), values in zip(space.names, limits, alpha.unbind(-1), strict=True):
        margin = 1e-6 * max(abs(low), abs(high)) + _BEYOND_SEEN * (high - low) * (not space.ranges)
        least = max(low - margin, 0.75 * low) if low > 0 else low - margin
        if ((values < least) | (values > high + margin)).any():
            span = f"{low:.4g} to {high:.4g}"
            yield f"{name} is outside the range {span} that this model was trained on"


def points_outside(x: Tensor, space: Space) -> Iterator[str]:
    for axis, values in zip(space.axes, x.unbind(-1), strict=True):
        low, high = axis.extent
        margin = _BEYOND_DOMAIN * axis.length + 1e-6 * max(abs(low), abs(high))
        if not axis.periodic and ((values < low - margin) | (values > high + margin)).any():
            yield f"a point is outside the domain, whose {axis.name} is {low:.4g} to {high:.4g}"


def inputs_far_away(inputs: Inputs, familiarity: Familiarity) -> Iterator[str]:
    """Inputs with the least p-value, and far beyond it. A declared range speaks for itself."""
    alpha = familiarity.problem.alpha
    for name, found, usual in familiarity.distances(inputs):
        declared = name == "alpha" and alpha.ranges and not alpha.axes
        far = found > _FAR * usual[-1]
        if len(usual) >= _ENOUGH and far.any() and not declared:
            yield (
                f"{name} is unlike that of any training sample in {int(far.sum()):,} of "
                f"{far.numel():,} cases; `familiar` says which"
            )
