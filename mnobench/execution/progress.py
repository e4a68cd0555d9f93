"""Progress on standard error: bars on a terminal, and plain lines in a log."""

import sys
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console
from rich.table import Column

from mnobench.execution.job import Job
from mnobench.execution.stages import Event
from mnobench.hooks import Progress
from mnobench.results.text import number, printable
from mnobench.storage.records import Record

_FIRST_LINE, _LONGEST_GAP = 2, 60  # seconds of a fit; the gaps between lines grow with its time


@dataclass
class _Running:
    bar: bars.TaskID
    trial: int | None = None
    validation: float | None = None
    next_line: float = 0


class Reporter:
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._running: dict[int, _Running] = {}
        self._bars = bars.Progress(
            bars.BarColumn(bar_width=12),
            bars.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False)),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._all = self._bars.add_task(f"0 of {total} cells", total=total)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def tell(self, job: Job, event: Event) -> None:
        """Show an event of a running cell. The event None means that the cell has started."""
        if (cell := self._running.get(job.cell.position)) is None:
            bar = self._bars.add_task(printable(str(job.cell)), total=None)
            cell = self._running[job.cell.position] = _Running(bar)
        if isinstance(event, str):
            say(f"{job.cell}: {event}")
        elif event is not None:
            if event.trial != cell.trial:
                cell.trial, cell.validation, cell.next_line = event.trial, None, _FIRST_LINE
            cell.validation = cell.validation if event.validation is None else event.validation
            line = printable(_line(job, event, cell.validation))
            self._bars.update(cell.bar, description=line, total=event.steps, completed=event.step)
            if self._bars.disable and event.seconds >= cell.next_line and not event.replayed:
                cell.next_line = event.seconds + min(event.seconds, _LONGEST_GAP)
                say(line)

    def finished(self, job: Job, record: Record, *, cached: bool = False) -> None:
        self._done += 1
        if cell := self._running.pop(job.cell.position, None):
            self._bars.remove_task(cell.bar)
        done = f"{self._done} of {self._total} cells"
        self._bars.update(self._all, completed=self._done, description=done)
        if self._bars.disable or record.status == "failed":
            result = f"{record.status}: {record.reason}"
            if record.status == "ok":
                result = f"{record.rank_by} {number(record.metrics.get(record.rank_by))}"
            say(f"[{self._done}/{self._total}] {job.cell}: {result}{' (cached)' * cached}")


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def _line(job: Job, now: Progress, validation: float | None) -> str:
    trials = len(job.cell.model.candidates)
    parts = [f"trial {now.trial + 1} of {trials}"] if trials > 1 else []
    parts.append(f"step {now.step:,}" + (f" of {now.steps:,}" if now.steps else ""))
    parts.append(f"loss {now.train:.3g}")
    if validation is not None:
        parts.append(f"validation {validation:.3g}")
    if now.seconds_left is not None:
        parts.append(f"{timedelta(seconds=round(min(now.seconds_left, 1e10)))} left")
    return f"{job.cell}: {', '.join(parts)}"
