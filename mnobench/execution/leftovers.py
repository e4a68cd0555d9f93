"""Marks the records of cells that a suite no longer has, so that they are not taken as new.

Each run lists its cells in the folder's file `.runs`. A cell is left over once the same run no
longer lists it, or once the suite has lost the data set, the model or the seed that it came from.
"""

import logging
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.results.store import listing, mark, read_record, record_path, stem, writing
from mnobench.results.text import counted
from mnobench.results.unfinished import curve_path, end_curve, unfinished
from mnobench.storage.records import Stale
from mnobench.suite.plan import Plan

log = logging.getLogger("mnobench")


class _Run(BaseModel):
    suite: str
    file: str
    selection: str = ""
    cells: dict[str, set[str]]
    """By the name of each cell's record, the suite's `entries` that the cell came from."""

    def same_suite(self, other: "_Run") -> bool:
        """A suite is known by its file or, as a dict or after a move, by its name and its cells."""
        alike = self.suite == other.suite and not self.cells.keys().isdisjoint(other.cells)
        return alike or self.file == other.file != ""


_RUNS = TypeAdapter(list[_Run])


def mark_leftovers(folder: Path, plan: Plan) -> None:
    """List this run's cells in `folder`. Mark the records left over, and remove such curves."""
    cells = {
        record_path(folder, c.dataset.label, c.model.label, c.seed).stem: plan.entries_of(c)
        for c in plan.cells
    }
    now = _Run(suite=plan.name, file=plan.file, selection=plan.selection, cells=cells)
    with writing(folder):
        runs, left = [], set()
        with suppress(OSError, ValueError):
            runs = _RUNS.validate_json((folder / ".runs").read_bytes())
        listed = {cell for run in runs for cell in run.cells}
        files = {file.stem: file for file in listing(folder)}
        records = {stem(record): record for record in unfinished(folder)}
        for cell in files.keys() - (listed & cells.keys()):
            with suppress(InputError):  # a report will name a damaged record
                records[cell] = read_record(files[cell])
        # Records that are on no list count as those of a run without options.
        unlisted = [cell for cell in records.keys() - listed if records[cell].suite == plan.name]
        older = _Run(suite=plan.name, file=plan.file, cells={cell: set() for cell in unlisted})
        for run in filter(now.same_suite, [older, *runs]):
            for cell in (run.cells.keys() - cells.keys()) & records.keys():
                gone = run.selection == now.selection or not run.cells[cell] <= plan.entries
                if gone and records[cell].suite == run.suite:  # unless another has written it since
                    del run.cells[cell]
                    left.add(cell)
                    end_curve(curve_path(folder, records[cell]))
        for file in (marked := [file for cell, file in files.items() if cell in left]):
            mark(file, Stale(status="left"))
        kept = [run for run in runs if not (now.same_suite(run) and run.selection == now.selection)]
        write_atomically({folder / ".runs": _RUNS.dump_json([*kept, now])})
    if marked:
        message = "%s holds %s whose cells are no longer in the suite, such as %s"
        log.warning(message, folder, counted(len(marked), "record"), marked[0].name)
