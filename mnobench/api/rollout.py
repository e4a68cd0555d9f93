"""A card's `rollout` key: learn one step of a trajectory, and be scored on many."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from mnobench.api.settings import Count, Settings, added
from mnobench.errors import InputError

_UNEVEN = 0.02  # steps may differ by this share, which allows for rounded times

Steps = Annotated[Count, Field(le=10**6)]
Target = Literal["increment", "state"]
Input = Literal["frames", "field", "forcing"]


@dataclass(frozen=True, kw_only=True)
class Rollout(Settings):
    """The settings under a card's key `rollout`."""

    history: Steps = 1
    """The frames that a model is given at each step."""
    horizon: Steps | None = None
    """The steps that are scored. By default, all that the test trajectories have."""
    training_horizon: Steps | None = None
    """The steps of each training and validation trajectory that are used. By default, all."""
    target: Target = "increment"
    """What a model predicts: the standardised change in one step, or the next frame."""
    input: Input | None = added(None)
    """What u is: the `frames` just before those of y, a steady `field`, or a `forcing` with a frame
    for each of y. It is needed unless y starts with u, or the family says."""

    @property
    def forcing_frames(self) -> int:
        """In a `Problem` with a forcing: its frames from the last given one on. They follow the
        state among the channels of u. Without a forcing, 0."""
        steps = max(self.horizon or 0, self.training_horizon or 0)
        return steps + 1 if self.input == "forcing" else 0

    @property
    def frames(self) -> int | None:
        """How many frames a test trajectory needs."""
        return self.horizon and self.history + self.horizon


def check_even(gaps: Tensor, times: Tensor, name: str) -> None:
    low, high = gaps.min().item(), gaps.max().item()
    if high - low > _UNEVEN * high + 3e-7 * times.abs().max():
        raise InputError(
            f"{name} need one spacing in time, but it goes from {low:.4g} to {high:.4g}"
        )
