"""Writes a data set in the native layout, one block at a time."""

import json
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from mnobench.api.family import SplitName
from mnobench.data.dataset import SPLITS, UNSEEN, Dataset
from mnobench.data.split import SplitData
from mnobench.errors import InputError
from mnobench.identity.digests import plain
from mnobench.storage.exports import FORMAT_VERSION, WRITERS, Writer
from mnobench.storage.samples import arrays


def export(
    dataset: Dataset, path: Path, *, force: bool = False, inputs_only: bool = False
) -> dict[SplitName, int]:
    """Writes the samples as a run gets them, and returns the rows of each split."""
    if (kind := WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: expected a name that ends in {', '.join(WRITERS)}")
    if path.resolve() in [file.resolve() for file in dataset.watch.needs.paths]:
        raise InputError(f"{path}: the data set is read from this file. Choose another")
    if path.is_dir() or (path.exists() and not force):
        raise InputError(f"{path}: it exists. Choose another name, or replace a file with --force")
    splits = {name: dataset.split(name) for name in SPLITS if len(dataset.split(name))}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Writing to a scratch folder first means that no partial file is left at `path`.
        with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
            with closing(kind(draft := Path(scratch, "draft"))) as writer:
                _write_header(writer, dataset)
                for name, split in splits.items():
                    hidden = ("ids", "y") if inputs_only and name in UNSEEN else ("ids",)
                    _write_split(writer, "" if name == "train" else f"{name}/", split, hidden)
            if path.exists() and not force:
                raise InputError(f"{path}: it appeared during the export, and is left as it is")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    return {name: len(split) for name, split in splits.items()}


def _write_header(writer: Writer, dataset: Dataset) -> None:
    spec = dataset.spec
    # A bound on the training samples must know their noise and points, and a file does not say.
    card, problem = spec.card, spec.problem
    plain_targets = not card.noise_proxy and dataset.problem.v is problem.v and card.points != "iid"
    v = replace(problem.v, sup=None, ranges=()) if card.noise_proxy else problem.v
    iid = problem.iid_training and plain_targets and not dataset.fails_jointly("train")
    problem = replace(problem, v=v, iid_training=iid)
    keys, points = problem.encode()
    header = {
        "format_version": FORMAT_VERSION,
        "card": plain(spec.card),
        "dataset_id": dataset.id,
        "seed": dataset.seed,
        "problem": keys,
        "test_shift": spec.family.component.test_shift(),
        "caveats": list(spec.family.component.caveats()),
    }
    if failed := dataset.failures(SPLITS):
        header["failed_samples"] = failed
    writer.write("mnobench", np.array(json.dumps(header)))
    for name, values in points.items():
        writer.write(f"points/{name}", values.numpy())


def _write_split(writer: Writer, prefix: str, split: SplitData, hidden: tuple[str, ...]) -> None:
    shared, start = split.shares_points(), 0
    words: dict[str, list[str]] = {}
    for block in split.blocks():
        for key, values, axes in (array for array in arrays(block) if array[0] not in hidden):
            if not isinstance(values, Tensor):
                words.setdefault(key, []).extend(values)
            elif axes != "Q" or not shared:
                rows = values.expand(*block.y.shape[:2], -1, -1) if axes == "Q" else values
                writer.write(prefix + key, rows.numpy(), start, len(split))
            elif start == 0:
                writer.write(prefix + key, values[0, 0].numpy())
        start += len(block)
    for key, items in words.items():
        writer.write(prefix + key, np.array(items))
