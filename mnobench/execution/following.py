"""Sends the progress of running fits to the display, the curve files and plugins' hooks."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

from mnobench.errors import describe
from mnobench.execution.job import Job
from mnobench.execution.progress import Reporter
from mnobench.execution.stages import Event, bare_record, curve_point
from mnobench.hooks import Progress
from mnobench.isolation import isolated
from mnobench.results.unfinished import begin_curve, curve_path, end_curve, extend_curve
from mnobench.storage.records import Record
from mnobench.suite.plan import Plan

log = logging.getLogger("mnobench")

_GAP = 0.02  # between checks, a curve gets a point only once the fit's time has grown by this share


class Followers:
    """Passes on the events of a run's cells. Its methods are thread-safe."""

    def __init__(self, plan: Plan, out: Path, reporter: Reporter) -> None:
        self._hooks, self._out, self._reporter = list(plan.followers), out, reporter
        self._curves: dict[int, tuple[Path, Progress]] = {}
        self._lock = threading.Lock()

    def tell(self, job: Job, event: Event) -> None:
        with self._lock:
            self._reporter.tell(job, event)
            if isinstance(event, Progress):
                with suppress(OSError):  # a full disk is reported when the record is written
                    self._extend(job, event)
                self._call_hooks(event)

    def finished(self, job: Job, record: Record, *, cached: bool = False) -> None:
        with self._lock:
            self._curves.pop(job.cell.position, None)
            end_curve(curve_path(self._out, record))
            self._reporter.finished(job, record, cached=cached)

    def _extend(self, job: Job, now: Progress) -> None:
        path, last = self._curves.get(job.cell.position, (None, None))
        if path is None or last is None or now.trial != last.trial or now.step < last.step:
            record = bare_record(job)
            begin_curve(path := curve_path(self._out, record), record)
        elif now.validation is None and now.seconds < (1 + _GAP) * last.seconds:
            return
        self._curves[job.cell.position] = path, now
        extend_curve(path, curve_point(now))

    def _call_hooks(self, progress: Progress) -> None:
        for package, hook in list(self._hooks):
            try:
                with isolated():  # the fit may be in this very process
                    hook(progress)
            except (Exception, SystemExit) as error:
                self._hooks.remove((package, hook))
                log.warning("%s no longer follows the fits: %s", package, describe(error))
