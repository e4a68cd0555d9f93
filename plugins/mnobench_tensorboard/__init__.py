"""Writes the curve of every fit for TensorBoard, to the folder that MNOBENCH_TENSORBOARD names."""

import os
import time
from pathlib import Path

from mnobench import InputError, Progress, hookimpl


@hookimpl
def mnobench_progress(progress: Progress) -> None:
    if progress.replayed or not (root := os.environ.get("MNOBENCH_TENSORBOARD")):
        return
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter
    except ImportError:
        raise InputError(
            'MNOBENCH_TENSORBOARD needs the extra: pip install "mnobench[tensorboard]"'
        ) from None

    event = Event(wall_time=time.time(), step=progress.step)
    for tag, value in (("train", progress.train), ("validation", progress.validation)):
        if value is not None:
            event.summary.value.add(tag=f"loss/{tag}", simple_value=value)
    folder = Path(root, progress.name + (f".trial-{progress.trial}" if progress.trial else ""))
    folder.mkdir(parents=True, exist_ok=True)
    # The file is reopened for each event, so a killed run loses none.
    with (folder / "events.out.tfevents.mnobench").open("ab") as file:
        RecordWriter(file).write(event.SerializeToString())
