"""Reads a cell's training curve, and says which loss its values are."""

from collections.abc import Iterator

from mnobench.formats.records import Record
from mnobench.results.variants import section

OWN = "the model's own objective"
_UNMARKED = {"deep-vvrkhs": "train"}  # its first records lack the mark `own_train`


def checks(cell: Record) -> Iterator[dict[str, float]]:
    """The points of the training curve, with steps counted from the start of the fit.

    The first release counted each call of `minimize` from 0, so those stages are put end to end.
    """
    start = last = 0.0
    for check in (check for check in cell.history if "step" in check):
        start += last if check["step"] <= last else 0
        last = check["step"]
        yield check | {"step": start + last}


def quantity(cell: Record, key: str) -> str:
    """Name the loss that the history's `train` or `validation` values measure."""
    marked = any(check.get(f"own_{key}") for check in cell.history)
    if marked or _UNMARKED.get(cell.architecture) == key:
        return OWN
    loss = str(section(cell.settings, "training").get("loss", "rel_l2"))
    if not (cell.rollout or section(cell.settings, "dataset").get("rollout")):
        return loss
    if key == "validation":
        return "rollout error, capped at 1"
    steps = section(cell.settings, "training").get("unroll") or 1
    return f"{loss} of one step" if steps == 1 else f"{loss} over {steps} steps"
