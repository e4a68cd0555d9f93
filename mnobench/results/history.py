"""Reads a cell's training curve, and says which loss its values are."""

from collections.abc import Iterator

from mnobench.results.text import setting
from mnobench.storage.records import Record, section

OWN = "the model's own objective"


def checks(cell: Record) -> Iterator[dict[str, float]]:
    """The points of the training curve."""
    return (check for check in cell.history if "step" in check)


def with_settings(value: object) -> str:
    """Format a component, given by name or as `{name, settings}`, as in "huber (width=2)"."""
    if not isinstance(value, dict):
        return setting(value)
    settings = ", ".join(f"{key}={setting(v)}" for key, v in section(value, "settings").items())
    return setting(value.get("name")) + (f" ({settings})" if settings else "")


def quantity(cell: Record, key: str) -> str:
    """Name the loss that the history's `train` or `validation` values measure."""
    if any(check.get(f"own_{key}") for check in cell.history):
        return OWN
    loss = with_settings(section(cell.settings, "training").get("loss", "rel_l2"))
    if not (cell.rollout or section(cell.settings, "dataset").get("rollout")):
        return loss
    if key == "validation":
        return "rollout error, capped at 1"
    steps = section(cell.settings, "training").get("unroll") or 1
    return f"{loss} of one step" if steps == 1 else f"{loss} over {steps} steps"
