"""The base class `TrainingLoss`."""

from abc import ABC

from mnobench.api.settings import Settings


class TrainingLoss(Settings, ABC):
    """What the shared trainer minimises."""
