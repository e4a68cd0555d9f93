"""Measures the most memory that a fit takes."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

_INTERVAL = 0.02  # seconds between readings


@contextmanager
def peak_memory(device: str) -> Iterator[Callable[[], int]]:
    """Gives a function for the most bytes taken on the device, beyond those held at the start.

    A GPU counts its tensors exactly. On a CPU it is the process's memory without mapped files, read
    at short intervals.
    """
    if torch.device(device).type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held = torch.cuda.memory_allocated(device)
        yield lambda: torch.cuda.max_memory_allocated(device) - held
        return
    if platform.libc_ver()[0] == "glibc":  # or the fit would reuse what an earlier one has freed
        ctypes.CDLL(None).malloc_trim(0)
    process, done = psutil.Process(), threading.Event()

    def resident() -> int:
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)

    most = start = resident()

    def watch() -> None:
        nonlocal most
        while not done.wait(_INTERVAL):
            most = max(most, resident())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: max(most, resident()) - start
    finally:
        done.set()
