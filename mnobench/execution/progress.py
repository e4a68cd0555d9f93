"""Progress on standard error: a bar on a terminal, and plain lines in a log."""

import sys
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from mnobench.execution.job import Job
from mnobench.formats.records import Record
from mnobench.results.text import number, printable


class Reporter:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._running: dict[int, str] = {}
        self._bar = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def started(self, job: Job) -> None:
        self._running[job.cell.position] = f"{job.cell.dataset.label} / {job.cell.model.label}"
        self._update()

    def finished(self, job: Job, record: Record, *, cached: bool = False) -> None:
        self._done += 1
        self._running.pop(job.cell.position, None)
        self._update()
        if self._bar.disable or record.status == "failed":
            result = f"{record.status}: {record.reason}"
            if record.status == "ok":
                result = f"{record.rank_by} {number(record.metrics.get(record.rank_by))}"
            line = f"[{self._done}/{self._total}] {job.cell}: {result}{' (cached)' * cached}"
            print(printable(line), file=sys.stderr, flush=True)

    def _update(self) -> None:
        running = ", ".join(list(self._running.values()))
        self._bar.update(self._task, completed=self._done, description=running[:56])
