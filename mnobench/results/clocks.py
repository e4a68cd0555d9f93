"""The three clocks that time a fit. Times from different clocks are never compared."""

from enum import Enum

from mnobench.storage.records import Record


class Clock(Enum):
    """Each value is a column's heading."""

    cpu = "CPU s"
    wall = "wall s"
    stated = "stated s"

    @property
    def meaning(self) -> str:
        return {
            Clock.cpu: "CPU seconds to fit",
            Clock.wall: "wall-clock seconds to fit on a GPU",
            Clock.stated: "seconds to fit as the user stated them",
        }[self]

    def read(self, cell: Record) -> float | None:
        """The cell's seconds to fit, if this is its clock."""
        if self is not clock_of(cell):
            return None
        return cell.fit_cpu_seconds if self is Clock.cpu else cell.fit_seconds


def clock_of(cell: Record) -> Clock:
    """Wall time depends on the machine's other load, but CPU time omits the work of a GPU."""
    if cell.brought:
        return Clock.stated
    return Clock.cpu if cell.provenance.get("device", "cpu") == "cpu" else Clock.wall
