"""How much memory this process may still take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

OVERESTIMATE = 3
"""Activations are only estimated, so a batch is refused only at this many times the free memory."""

# By the controllers that a line of /proc/self/cgroup names: the folder, then what holds the limit,
# the use, and the part of that which is only files that the system can drop.
_CGROUPS = {
    "": ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def available_memory(device: str | torch.device = "cpu") -> int:
    """The bytes that are free on a device, within the limits of a container, job or `ulimit`."""
    if (device := torch.device(device)).type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + unused
    limits = (*cgroup_room(Path("/")), *_slurm_room(), *_process_room())
    return max(0, min([psutil.virtual_memory().available, *limits]))


def cgroup_room(root: Path) -> Iterator[int]:
    """What is left in this process's control group, and in each one above it."""
    lines: list[str] = []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        for kind in _CGROUPS.keys() & controllers.split(","):
            mount, limit, use, droppable = _CGROUPS[kind]
            own = Path(group.lstrip("/"))
            for folder in (root / "sys/fs/cgroup" / mount / part for part in (own, *own.parents)):
                with suppress(OSError, ValueError):  # no such level here, or its limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / use).read_text())
                    stats = map(str.split, (folder / "memory.stat").read_text().splitlines())
                    yield room + sum(int(size) for name, size in stats if name in droppable)


def _slurm_room() -> Iterator[int]:
    """Some clusters enforce a job's limit by watching it, with no control group."""
    with suppress(KeyError, ValueError):
        megabytes = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or (
            int(os.environ["SLURM_MEM_PER_CPU"]) * int(os.environ["SLURM_CPUS_ON_NODE"])
        )
        used = psutil.Process().memory_info()
        if megabytes:
            yield megabytes * 2**20 - (used.rss - getattr(used, "shared", 0))


def _process_room() -> Iterator[int]:
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - size
