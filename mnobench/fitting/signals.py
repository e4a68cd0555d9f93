"""Defers the signals that stop a fit, so that it can write a checkpoint first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Defers Ctrl-C and SIGTERM to the end of the block, and yields the list of those received.

    A second Ctrl-C interrupts at once. A second SIGTERM is deferred too, because a scheduler and
    the run may each send one.
    """
    received: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}
    usual = {number: act for number, act in usual.items() if act not in (None, signal.SIG_IGN)}

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            received.clear()
            raise KeyboardInterrupt
        received.append(number)

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        for number, act in usual.items():
            signal.signal(number, act)
        if received:
            signal.raise_signal(received[0])
