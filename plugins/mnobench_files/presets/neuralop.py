"""neuraloperator, and the MATLAB files of the FNO papers."""

from dataclasses import replace

import numpy as np

from mnobench_files.layouts.mapping import Layout, QuestionError, Ticks, one
from mnobench_files.readers.containers import Container


def neuralop(file: Container) -> Layout | None:
    if file.path.suffix.lower() not in (".pt", ".pth") or "x" not in file or "y" not in file:
        return None
    x, y = (file[key].shape for key in "xy")
    dimensions = sum(size > 1 for size in x[1:])
    if dimensions not in (1, 2):  # the first of three could be channels
        return None
    _ask_if_ambiguous(file)

    def axes(shape: tuple[int, ...], names: str) -> str | None:
        rest = iter(names)
        fits = sum(size > 1 for size in shape[1:]) == len(names)
        return (
            "sample " + " ".join(next(rest) if n > 1 else "_" for n in shape[1:]) if fits else None
        )

    # These grids leave out the far wall.
    forced = "nsforcing" in file.path.name.lower() and "visc" not in file
    space, parameters = "xy"[:dimensions], file.numeric_keys("visc")
    grid = dict.fromkeys(space, Ticks(endpoint=False, periodic=forced or "visc" in file))
    nodes = " x ".join(str(size) for size in x[1:] if size > 1)
    guess = (
        f"x is taken for the input and y for the target, with one channel on {nodes} evenly spaced "
        "nodes, as in neuraloperator's files. `u` and `y` can say otherwise"
    )
    layout = Layout(
        name="neuraloperator",
        anonymous=True,
        y=(),
        grid=grid,
        parameters=parameters,
        notes=(guess,),
    )
    if steady := axes(y, space):
        return replace(layout, u=one("x", axes(x, space) or ""), y=one("y", steady))
    if y[:1] + y[2:] == x:  # the extra axis is time only if y starts with a copy of x
        with file.reading("x") as inputs, file.reading("y") as targets:
            if np.array_equal(inputs[:], targets[:, :1][:, 0]):
                return replace(
                    layout, y=one("y", (axes(x, space) or "").replace("sample", "sample t"))
                )
    return None


def _ask_if_ambiguous(file: Container) -> None:
    """Raises a `QuestionError` if x and y could be coordinates, or an axis could be channels."""
    x, y = (file[key].shape for key in "xy")
    rivals = [k for k in file.data_keys if k not in ("x", "y") and file[k].shape == x == y]
    if rivals:
        raise QuestionError(
            file.path,
            f"are x and y the input and the target, or the coordinates of {rivals[0]}? Name `u` "
            f"and `y`, as in `y: {{key: {rivals[0]}, axes: sample point, points: [x, y]}}`, "
            "with the axes in the file's order",
        )
    inputs, targets = ([size for size in shape[1:] if size > 1] for shape in (x, y))
    if len(inputs) == len(targets) == 2:
        short, long = min(*inputs, *targets), max(inputs)
        one_differs = sum(a != b for a, b in zip(inputs, targets, strict=True)) == 1
        if one_differs or short <= 3 or (short <= 8 and long >= 2 * short):
            axes = "channel x" if min(inputs[0], targets[0]) == short else "x channel"
            raise QuestionError(
                file.path,
                f"are x {list(x)} and y {list(y)} on a plane, or channels on a line? Name the axes "
                f"of `u` and `y`, as in `y: {{key: y, axes: sample {axes}}}` or `sample x y`",
            )


def fno(file: Container) -> Layout | None:
    def ranks(*keys: str) -> list[int]:
        return [len(file[key].shape) if key in file else 0 for key in keys]

    if file.path.suffix.lower() != ".mat":
        return None
    periodic = Ticks(periodic=True)
    layout = Layout(name="FNO", y=(), grid={"x": periodic})
    if ranks("a", "u") == [2, 2]:
        return replace(layout, u=one("a", "sample x"), y=one("u", "sample x"))
    if ranks("input", "output") == [2, 3] and file["input"].shape == file["output"].shape[::2]:
        layout = replace(layout, parameters=file.numeric_keys("name/v"))
        return replace(layout, u=one("input", "sample x"), y=one("output", "sample t x"))
    if ranks("coeff", "sol") == [3, 3]:
        return replace(layout, u=one("coeff", "sample x y"), y=one("sol", "sample x y"), grid={})
    if ranks("u") == [4] and ("a" in file or file.path.name.lower().startswith("navierstokes")):
        grid = dict.fromkeys("xy", periodic) | ({"t": Ticks(key="t")} if "t" in file else {})
        parameters = file.numeric_keys("name/V")
        return replace(layout, y=one("u", "sample x y t"), grid=grid, parameters=parameters)
    return None
