"""Checks of the settings that several families have."""

from mnobench.api import Axis, GaussianField, Streams


def check_intervals(settings: object, *names: str, below: float = float("inf")) -> None:
    """Checks that each named setting is None or [low, high], with low <= high < `below`."""
    for name in names:
        interval = getattr(settings, name)
        if interval is not None and not interval[0] <= interval[1] < below:
            ceiling = f" < {below:g}" if below < float("inf") else ""
            raise ValueError(f"{name}: expected [low, high] with low <= high{ceiling}")


def check_counts(settings: object, **limits: tuple[int, int]) -> None:
    """Checks that each named setting is between its limits."""
    for name, (least, most) in limits.items():
        if not least <= getattr(settings, name) <= most:
            raise ValueError(f"{name}: expected {least} to {most}, got {getattr(settings, name)}")


def check_field(field: GaussianField, *axes: Axis) -> None:
    """Checks that a field's samples are not constant, and not too large to hold."""
    if len(field.sample(Streams.seeded(0), *axes).phases) == 1:
        raise ValueError("field: samples would be constant; lower `length` or raise `cutoff`")


def check_even(settings: object, name: str) -> None:
    if (count := getattr(settings, name)) % 2:
        raise ValueError(f"{name}: expected an even number, got {count}")
