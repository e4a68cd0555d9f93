"""The random coefficient functions of the MNO papers."""

from collections.abc import Callable

from torch import Tensor

from mnobench.api import Axis, GaussianField, Range, Streams


def coefficient_range(high: float, ood_high: float | None) -> Range:
    return Range(name="a", low=0.0, high=high, ood=None if ood_high is None else (0.0, ood_high))


def levelled_field(
    field: GaussianField, rng: Streams, nodes: Tensor, bounds: Range, *, ood: bool
) -> Callable[[Tensor], Tensor]:
    """Samples a Gaussian field, removes the line between its ends, and rescales it to `bounds`.

    Its extremes on `nodes` [S] are the ends of the range. Between nodes it is clipped to them.
    """
    first, last = nodes[0].item(), nodes[-1].item()
    series = field.sample(rng, Axis(extent=(first, last)))
    nodes = nodes.to(rng.device)[:, None]
    ends = series(nodes[[0, -1]])

    def levelled(x: Tensor) -> Tensor:
        share = (x - first) / (last - first)
        inside = (share > 0) & (share < 1)  # the ends are zero without rounding
        return (series(x) - ends[:, :1].lerp(ends[:, 1:], share)) * inside

    low, high = levelled(nodes).aminmax(dim=1, keepdim=True)
    return lambda x: bounds.quantile(((levelled(x) - low) / (high - low)).clamp(0, 1), ood=ood)
