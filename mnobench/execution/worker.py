"""A child process that runs calls for its parent, and can crash or be killed without harm.

The standard library's pools do not serve: they fail every task when one process dies, cannot stop a
task that hangs, outlive a killed parent, and import the caller's script again. A worker here is a
plain child process that exchanges pickles with its parent and exits when its input closes.
"""

import ctypes
import gc
import logging
import os
import pickle
import platform
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import cloudpickle

from mnobench.errors import MnobenchError

T = TypeVar("T")
_Process = subprocess.Popen[bytes]

OBJECTS_PER_COLLECTION = 20_000  # Python's own limit is far too low for importing torch
_GRACE = 25  # seconds to write a checkpoint; SLURM and Kubernetes give a job 30

# Fast bins are merged whenever a large tensor comes or goes. A process can set this only at start.
_TUNABLES = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0"}
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # their numbers in malloc.h


def keep_freed_memory() -> None:
    """Otherwise glibc returns a step's activations to the system, and the next faults them in."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**28)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 2**25)


@contextmanager
def importing() -> Iterator[None]:
    """Pauses the garbage collector if torch is still to be imported, which is then much quicker."""
    if "torch" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class WorkerLost(MnobenchError):
    """The process crashed, was killed or ran out of time."""


class Worker:
    """Starts its process on the first call, and again if that process has been lost."""

    def __init__(self, threads: int = 1, gpu: str | None = None) -> None:
        """With `gpu`, the process sees only that GPU."""
        limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        self._environment = _TUNABLES | os.environ | dict.fromkeys(limits, str(threads))
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        if gpu is not None:
            self._environment["CUDA_VISIBLE_DEVICES"] = gpu
        self._process: _Process | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._plugins: frozenset[str] = frozenset()

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        timeout: float | None = None,
        listen: Callable[[Any], None] | None = None,
    ) -> T:
        """Return `function(*args)`, computed in the worker.

        With `listen`, the function gets a callback as its last argument. Whatever it passes to the
        callback is passed to `listen` in this process.
        """
        message = cloudpickle.dumps((function, args, listen is not None))
        process = self._running()
        assert process.stdin and process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _kill(process)

        timer = threading.Timer(timeout or 0, expire)
        timer.daemon = True
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            pickle.load(process.stdout)  # it has started; imports do not count against the limit
            if timeout:
                timer.start()
            while (reply := pickle.load(process.stdout))[0] is None:
                assert listen
                listen(reply[1])
            succeeded, value = reply
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = _reap(process)
            if expired.is_set():
                raise WorkerLost(f"stopped at the time limit of {timeout:g} s") from None
            raise WorkerLost(f"its process {_describe_exit(status)}") from None
        except Exception:  # from `listen`; the next call must not read this call's replies
            _reap(process)
            raise
        finally:
            timer.cancel()
        if not succeeded:
            raise value
        return value

    def _running(self) -> _Process:
        with self._lock:
            if self._closed:
                raise WorkerLost("the run was stopped")
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,  # Ctrl-C goes to the parent alone, which cleans up
                )
                threading.Thread(target=_kill_orphans, args=[self._process], daemon=True).start()
            return self._process

    def dedicate(self, plugins: frozenset[str]) -> None:
        """Restart the process if it has run a plugin that is not in `plugins`.

        A plugin may have patched a library, which would change the results of other plugins.
        """
        if not self._plugins <= plugins:
            self.restart()
        self._plugins = plugins

    def restart(self) -> None:
        """The next call gets a new process. After a fault on a GPU, all CUDA calls of one fail."""
        with self._lock:
            if self._process is not None:
                _reap(self._process)

    def close(self) -> None:
        close_all([self])


def close_all(workers: Sequence[Worker]) -> None:
    """Stop workers with SIGTERM. One that is training first writes a checkpoint."""
    processes = []
    for worker in workers:
        with worker._lock:
            worker._closed = True
            processes += [worker._process] if worker._process else []
    try:
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + _GRACE
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
    finally:
        for process in processes:
            _reap(process)


def _kill(process: _Process) -> None:
    """Kill a worker and whatever it started."""
    if process.returncode is None:
        _kill_group(process.pid)
    process.kill()


def _kill_orphans(process: _Process) -> None:
    """When a worker ends, kill its children, which would otherwise keep its pipes open."""
    process.wait()
    _kill_group(process.pid)


def _kill_group(group: int) -> None:
    with suppress(OSError, AttributeError):  # Windows has no process groups
        os.killpg(group, signal.SIGKILL)


def _reap(process: _Process) -> int:
    _kill(process)
    status = process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    return status


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what plugins print must not mix with the replies
    keep_freed_memory()
    logging.basicConfig(format="warning: %(message)s")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # even if the parent ignores it
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(requests))
        _kill_group(0)  # the parent is gone, even if a call is under way
        os._exit(0)

    def close_pipes() -> None:
        for pipe in (requests, replies):
            os.dup2(0, pipe.fileno(), inheritable=False)

    def reply(value: object) -> None:
        sys.stdout.flush()
        replies.write(cloudpickle.dumps(value))
        replies.flush()

    if hasattr(os, "register_at_fork"):  # a child may leave the group, so it gets no pipes
        os.register_at_fork(after_in_child=close_pipes)
    threading.Thread(target=listen, daemon=True).start()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    while True:
        message = messages.get()
        try:
            try:
                with importing():
                    function, args, has_callback = pickle.loads(message)
            finally:
                reply("started")
            callback = [lambda event: reply((None, event))] if has_callback else []
            result = (True, function(*args, *callback))
        except Exception as error:
            result = (False, error)
        reply(result)


if __name__ == "__main__":
    _serve()
