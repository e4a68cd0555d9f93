"""Marks the records of cells that a suite no longer has, so that they are not taken as new."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.results.store import listing, mark, read_record, record_path, stem, writing
from mnobench.results.text import counted
from mnobench.results.unfinished import curve_path, end_curve, unfinished
from mnobench.storage.records import Stale
from mnobench.suite.plan import Plan

log = logging.getLogger("mnobench")

_BY_OPTION = "option"


def mark_leftovers(folder: Path, plan: Plan) -> None:
    """Mark the records in `folder` that came from this suite but are not in `plan`.

    The file `.suites` in the folder remembers which suite file each record came from.
    """
    planned = {
        record_path(folder, cell.dataset.label, cell.model.label, cell.seed): cell
        for cell in plan.cells
    }
    owners: dict[str, str] = {}
    with writing(folder):
        with suppress(OSError, ValueError, TypeError):
            owners |= json.loads((folder / ".suites").read_bytes())
        files, left = listing(folder), []
        # A record also counts as this suite's if it has the suite's name, and some cells overlap.
        overlaps = any(file in planned for file in files)
        for file in (file for file in files if plan.whole and file not in planned):
            owner = owners.get(file.stem)
            with suppress(InputError):  # a report will name a damaged record
                same = overlaps and owner != _BY_OPTION and read_record(file).suite == plan.name
                if same or (plan.file and owner == plan.file):
                    mark(file, Stale(status="left"))
                    left.append(file.name)
        for record in unfinished(folder) if plan.whole else ():
            if record.suite == plan.name and stem(record) not in {file.stem for file in planned}:
                end_curve(curve_path(folder, record))
        owners |= {f.stem: _BY_OPTION if c.by_option else plan.file for f, c in planned.items()}
        write_atomically({folder / ".suites": json.dumps(owners).encode()})
    if left:
        message = "%s holds %s whose cells are no longer in the suite, such as %s"
        log.warning(message, folder, counted(len(left), "record"), left[0])
