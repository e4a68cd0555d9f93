"""The .npz files of DeepXDE and MIONet, with aligned or unaligned points."""

from dataclasses import replace

from mnobench_files.layouts.mapping import Layout, one
from mnobench_files.readers.containers import Container


def deepxde(file: Container) -> Layout | None:
    found = {suffix: _branches(file, suffix) for suffix in ("_train", "", "_test")}
    layout = next(filter(None, found.values()), None)
    if layout and (test := found["_test"]) and test is not layout:
        return replace(layout, splits={"test": test})
    return layout


def _branches(file: Container, suffix: str) -> Layout | None:
    """X lists the branch inputs, then the trunk's points. MIONet's first branch is alpha."""
    keys = [k for joint in ("/", "") for i in range(3) if (k := f"X{suffix}{joint}{i}") in file]
    y = f"y{suffix}"
    if y not in file or len(keys) not in (2, 3):
        return None
    *branches, trunk = keys
    shape, counts = file[y].shape, tuple(file[key].shape[:1] for key in (branches[-1], trunk))
    if (shape[:1], shape[1:2]) == counts and len(shape) <= 3:
        rows, axes = "sample", ["sample", "point", "channel"]
    elif (shape[:1], shape[:1]) == counts and len(shape) <= 2:
        rows, axes = "row", ["row", "channel"]
    else:
        inputs = " and ".join(f"{key} {list(file[key].shape)}" for key in keys)
        raise file.error(y, f"[functions, points] or [rows, 1] to suit {inputs}")
    return Layout(
        name=f"DeepXDE, {'un' * (rows == 'row')}aligned",
        anonymous=True,
        alpha=one(branches[0], f"{rows} point") if branches[1:] else None,
        u=one(branches[-1], f"{rows} point"),
        y=one(y, " ".join(axes[: len(shape)]), points=trunk),
    )
