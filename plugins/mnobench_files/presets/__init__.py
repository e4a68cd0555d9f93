"""The layouts of other projects, recognised by their keys and shapes."""

from mnobench_files.layouts.mapping import Layout
from mnobench_files.presets.apebench import apebench
from mnobench_files.presets.deepxde import deepxde
from mnobench_files.presets.native import native
from mnobench_files.presets.neuralop import fno, neuralop
from mnobench_files.presets.pdebench import pdebench, pdebench_groups
from mnobench_files.presets.well import well
from mnobench_files.readers.containers import Container
from mnobench_files.readers.errors import listed

_PRESETS = (native, well, pdebench, pdebench_groups, deepxde, neuralop, fno, apebench)


def recognise(file: Container) -> Layout | None:
    """The layout of the first preset that fits, or None. It may raise a `QuestionError`."""
    return next(filter(None, (preset(file) for preset in _PRESETS)), None)


def unused(file: Container, layout: Layout) -> list[str]:
    """A warning that lists the arrays that a preset does not read."""
    layouts = (layout, *layout.splits.values())
    fields = [field for each in layouts for field in (*each.arrays, *each.by_sample)]
    used = {key for field in fields for key in (field.key, *field.point_keys)}
    used |= {*layout.parameters, layout.group or "", *(t.key or "" for t in layout.grid.values())}
    # Keys inside groups are skipped: they are a layout's metadata, or fields that it reads.
    keys = [key for key in file.data_keys if key not in used and "/" not in key]
    if not keys or layout.export:
        return []
    names = listed(keys, 8)
    return [f"read in the layout of {layout.name}, which leaves these keys unused: {names}"]
