"""Lets SIGTERM stop a run as cleanly as Ctrl-C does."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN = 0.05  # seconds until a signal whose exception was dropped is sent again


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that fits write checkpoints, and then exit by that signal."""
    received = unwinding = False
    usual_hook = sys.unraisablehook

    def stop(_number: int, _frame: object) -> None:
        nonlocal received, unwinding
        if not unwinding:  # a scheduler and the run may each send one
            received = unwinding = True
            raise KeyboardInterrupt

    def dropped(unraisable: Any) -> None:
        """Python drops an exception that is raised while a finaliser runs."""
        nonlocal unwinding
        if not (unwinding and unraisable.exc_type is KeyboardInterrupt):
            return usual_hook(unraisable)
        threading.Timer(_AGAIN, os.kill, (os.getpid(), signal.SIGTERM)).start()
        unwinding = False

    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, stop)
    sys.unraisablehook = dropped
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)
