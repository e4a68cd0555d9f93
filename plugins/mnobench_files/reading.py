"""Opens one run of a card, and finds its layout and that of any test that it holds."""

from collections.abc import Sequence
from dataclasses import replace

from mnobench import InputError
from mnobench_files.gathering.operators import OpenedFile
from mnobench_files.gathering.study import Study
from mnobench_files.layouts.defaults import with_default_points
from mnobench_files.layouts.mapping import Field, Layout
from mnobench_files.layouts.sanity import refuse_reuse_in_test
from mnobench_files.presets import recognise, unused
from mnobench_files.settings import FileSettings


def read_file(card: FileSettings, study: Study, role: str, index: int) -> OpenedFile:
    """Opens one run, and takes its layout from the card or else from a preset."""
    file, (alpha, u, y) = study.gather(role, index)
    y = tuple(with_default_points(file, field) for field in y)
    layout = Layout(name="as the card says", y=y) if y else recognise(file)
    if layout is None:
        raise InputError(
            f"{file.path}: the axes cannot be told from {file.listing()}. Name them, as in "
            "`y: {key: sol, axes: sample x t}`, and likewise for `u`"
        )

    def amended(other: Layout) -> Layout:
        return replace(other, u=u or other.u, alpha=other.alpha if card.alpha is None else alpha)

    splits = {split: amended(other) for split, other in layout.splits.items()}
    layout = amended(layout)
    if any(array.test_key for array in (*u, *y, *alpha)):
        if not any(array.test_key for array in y):
            raise InputError("test_key: y needs one too")
        if not card.test_path:
            refuse_reuse_in_test(file, layout)
        splits["test"] = replace(
            layout,
            u=_for_test(layout.u),
            y=_for_test(layout.y),
            alpha=layout.alpha and _for_test(layout.alpha),
        )
    layout = replace(layout, splits=splits)
    notes = [] if y else unused(file, replace(layout, group=card.group))
    return file, replace(layout, notes=(*layout.notes, *notes))


def _for_test(arrays: Sequence[Field]) -> tuple[Field, ...]:
    return tuple(replace(array, key=array.test_key or array.key) for array in arrays)
