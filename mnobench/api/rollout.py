"""A card's `rollout` key: learn one step of a trajectory, and be scored on many."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from mnobench.api.settings import Count, Settings

Steps = Annotated[Count, Field(le=10**6)]
Target = Literal["increment", "state"]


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

    @property
    def frames(self) -> int | None:
        """How many frames a test trajectory needs."""
        return self.horizon and self.history + self.horizon
