"""Which GPUs there are, and which one a worker gets. torch is imported only when needed."""

import itertools
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mnobench.locking import locked

WORKERS_PER_GPU = 4
"""A step is hundreds of small operations, so one worker leaves a GPU waiting most of the time."""


def visible_gpus() -> list[str]:
    """The GPUs by their names in CUDA_VISIBLE_DEVICES."""
    import torch

    count, given = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = given.split(",") if given else map(str, range(count))
    return [name.strip() for name in names][:count]


def room_on_gpus(needed: int, *, alone: bool = False) -> int:
    """How many workers the GPUs take, if each needs so many bytes. Every GPU takes one, and with
    `alone` no more."""
    import torch

    count = torch.cuda.device_count()
    least = min(torch.cuda.get_device_properties(i).total_memory for i in range(count))
    return count if alone else count * max(1, min(WORKERS_PER_GPU, least // needed))


@contextmanager
def least_busy(gpus: Sequence[str], folder: Path) -> Iterator[str]:
    """Claims the GPU with the fewest claims from all processes that share `folder`."""
    for turn, gpu in ((turn, gpu) for turn in itertools.count() for gpu in gpus):
        name = "".join(c if c.isalnum() else "-" for c in f"{socket.gethostname()}-{gpu}-{turn}")
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(folder / f"{name}.lock", wait=False))
            except TimeoutError:
                continue
            except OSError:  # a read-only or full folder must not stop the work
                pass
            yield gpu
            return
