"""The folder that records go to, and the page that is left in it."""

import logging
import sys
from pathlib import Path

from mnobench.errors import InputError
from mnobench.results.report import write_page
from mnobench.results.text import printable

log = logging.getLogger("mnobench")


def prepare_folder(out: Path) -> None:
    try:
        (out / "records").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out}: cannot hold results: {error.strerror}") from None


def leave_page(out: Path) -> None:
    """A damaged record of an earlier run must not cost this one its leaderboard."""
    try:
        print(printable(f"report: {write_page(out)}"), file=sys.stderr)
    except (InputError, OSError) as error:
        log.warning("report.html was not updated: %s", error)
