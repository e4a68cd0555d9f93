"""Invertible transforms of a function's values, which make it easier to learn."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

Kind = Literal["none", "log", "soft-log", "log-size"]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_SOFTNESS = {"log": 1e-3, "soft-log": 0.1}  # as a share of the least peak of any sample
_HEADROOM = 20  # sizes down to this fraction of the least sample's are on a logarithmic scale
_REWEIGHTINGS = 10
_BEYOND = 2.0  # how far a logarithm may exceed the greatest of the samples


class Transform(nn.Module):
    """Acts on the difference of values [..., Q, C] from a base for each channel.

    `log` is an inverse hyperbolic sine, so it also takes zeros, and leaves channels of both signs
    alone. `log-size` keeps the shape of each function, and takes the logarithm of its size.
    """

    base: Tensor
    unit: Tensor
    bent: Tensor
    index: Tensor
    most: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.kind: Kind = "none"
        self.register_buffer("base", torch.zeros(channels, dtype=torch.float64))
        self.register_buffer("unit", torch.ones(channels, dtype=torch.float64))
        self.register_buffer("bent", torch.zeros(channels, dtype=torch.bool))
        self.register_buffer("index", torch.tensor(0))
        self.register_buffer("most", torch.tensor(0, dtype=torch.float64))
        self.register_load_state_dict_post_hook(_read_kind)

    @classmethod
    def of(cls, kind: Kind, y: Tensor, base: Tensor) -> "Transform | None":
        """For samples [N, Q, C]. None if this kind would change nothing in them."""
        own, values = cls(len(base)).to(y.device), y - base
        own.kind, peaks = kind, values.abs().amax(1)
        own.index.fill_(_KINDS.index(kind))
        own.base.copy_(base)
        own.unit.copy_(_positive(values.square().mean((0, 1)).sqrt()))
        if kind == "log-size":
            sizes = _size(values / own.unit)
            own.unit.mul_(_least(sizes.flatten(1)) / _HEADROOM)
            own.most.copy_(_size(own(y)).max() + _BEYOND)
            return own if y[0].numel() > 1 else None
        if kind in _SOFTNESS:
            noise = 1e-4 * peaks[:, None]
            own.bent.copy_((values >= -noise).all((0, 1)) | (values <= noise).all((0, 1)))
            own.unit.copy_(own.unit.where(~own.bent, _SOFTNESS[kind] * _least(peaks)))
            own.most.copy_((own(y) * own.bent).abs().max() + _BEYOND)
        return own if kind == "none" or own.bent.any() else None

    def forward(self, y: Tensor) -> Tensor:
        values = (y - self.base) / self.unit
        if self.kind == "log-size":
            return values * ((size := _size(values)).log1p() / size)
        return values.asinh().where(self.bent, values)

    def inverse(self, values: Tensor) -> Tensor:
        if self.kind == "log-size":
            size = _size(values)
            values = values * ((size.minimum(self.most).exp() - 1) / size)
        elif self.kind != "none":
            grown = values.minimum(self.most).maximum(-self.most).exp()
            values = ((grown - 1 / grown) / 2).where(self.bent, values)
        return values * self.unit + self.base


def _read_kind(transform: Transform, _: Any) -> None:
    transform.kind = _KINDS[int(transform.index)]


def _size(values: Tensor) -> Tensor:
    return (values.square().mean((-2, -1), keepdim=True) + 1e-20).sqrt()


def _positive(values: Tensor) -> Tensor:
    return values.where(values > 0, 1)


def _least(sizes: Tensor) -> Tensor:
    """[C]: the least of sizes [N, C], apart from those that are as good as zero."""
    return _positive(sizes.where(sizes > 1e-9 * sizes.amax(0), sizes.amax(0)).amin(0))


def bases(y: Tensor) -> list[Tensor]:
    """Zero, and any extreme that most samples come close to, such as an ambient temperature."""
    low, high, middle = y.amin((0, 1)), y.amax((0, 1)), y.flatten(0, 1).median(0).values
    extreme = low.where(middle - low < high - middle, high)
    apart = (extreme.abs() > 0.05 * (middle - extreme).abs()).any()
    return [torch.zeros_like(low), *[extreme] * bool(apart)]


def candidates(y: Tensor, only: Kind | None = None) -> Iterator[Transform]:
    """The transforms that are worth trying on samples [N, Q, C]."""
    for kind in [only] if only else _KINDS:
        found = (Transform.of(kind, y, base) for base in bases(y)[: 1 if kind == "none" else 2])
        yield from filter(None, found)


class PowerLaw(nn.Module):
    """The size of a function, as a product of powers of its positive inputs. At first it is 1.

    A function that changes its sign has no logarithm, but it can be divided by this.
    """

    powers: Tensor
    low: Tensor
    high: Tensor
    shift: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        for name, value in {"powers": 0.0, "low": 1.0, "high": 1.0, "shift": 0.0}.items():
            self.register_buffer(name, torch.full((inputs,), value, dtype=torch.float64))

    def calibrate(self, z: Tensor, values: Tensor) -> bool:
        """For inputs [N, D] and functions [N, Q, C]. Returns whether there is such a law."""
        low, high = z.aminmax(dim=0)
        positive, sizes = (low > 0) & (high > low), _size(values).flatten()
        if not positive.any() or len(z) < 3 * (z.shape[1] + 1):
            return False
        self.low.copy_((low / 2).where(positive, 1))
        self.high.copy_((high * 2).where(positive, 1))
        self.shift.copy_(self._logs(z).mean(0))
        others = ((z - z.mean(0)) / _positive(z.std(0))).where(~positive, 0)
        columns = torch.cat([self._logs(z) + others, torch.ones_like(z[:, :1])], 1)
        target, weights = sizes.maximum(_least(sizes[:, None])).log(), torch.ones_like(sizes)
        for _ in range(_REWEIGHTINGS):  # towards the least absolute misfit
            found = (columns * weights[:, None]).pinverse() @ (target * weights)
            weights = (columns @ found - target).abs().clamp(min=0.01).rsqrt()
        self.powers.copy_(found[:-1] * positive)
        return True

    def _logs(self, z: Tensor) -> Tensor:
        return z.maximum(self.low).minimum(self.high).log() - self.shift

    def forward(self, z: Tensor) -> Tensor:
        """[N, 1, 1]"""
        return (self._logs(z) * self.powers).sum(1).exp()[:, None, None]
