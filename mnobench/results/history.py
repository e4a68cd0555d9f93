"""A cell's curve of training, and which quantity each of its lines is."""

from collections.abc import Iterator

from mnobench.formats.records import Record
from mnobench.results.variants import section

OWN = "the model's own objective"
_UNMARKED = {"deep-vvrkhs": "train"}  # its records are older than the marks


def checks(cell: Record) -> Iterator[dict[str, float]]:
    """In records of the first release each stage starts at step 0; they are put end to end."""
    start = last = 0.0
    for check in (check for check in cell.history if "step" in check):
        start += last if check["step"] <= last else 0
        last = check["step"]
        yield check | {"step": start + last}


def quantity(cell: Record, key: str) -> str:
    """What the `train` or the `validation` figures of its history are."""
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
