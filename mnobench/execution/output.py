"""Prepares the output folder, and writes its report.html."""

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
    """Write report.html. A failure, such as a damaged earlier record, is only a warning."""
    try:
        print(printable(f"report: {write_page(out)}"), file=sys.stderr)
    except (InputError, OSError, ImportError) as error:
        log.warning("report.html was not updated: %s", error)
