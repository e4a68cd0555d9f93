"""Checks a family's samples against the shapes, types and bounds that its problem declares."""

import numpy as np
import torch

from mnobench.api import Draw, Problem, Samples


def count_shared(first: Samples, second: Samples) -> int:
    """How many functions of `second` are also in `first`."""
    return int(torch.isin(second.ids, first.ids).sum())


def find_fault(samples: Samples, problem: Problem, request: Draw) -> str | None:
    """What is wrong with drawn samples, if anything."""
    inputs = samples.inputs
    if samples.y.ndim != 4 or inputs.x.ndim != 4:
        return f"y {list(samples.y.shape)} and x {list(inputs.x.shape)}; expected four axes each"
    batch, points = (request.n_alpha, request.n_u or samples.y.shape[1]), inputs.x.shape[2]
    sensors = inputs.u.shape[2] if problem.u.most and inputs.u.ndim == 4 else problem.u.size
    arrays = [
        ("alpha", inputs.alpha, (batch[0], problem.alpha.size), problem.alpha),
        ("u", inputs.u, (*batch, sensors), problem.u),
        ("y", samples.y, (*batch, points), problem.v),
    ]
    for name, values, leading, space in arrays:
        shape = [*leading, space.channels]
        if list(values.shape) != shape or values.dtype != torch.float32:
            return f"{name} as {values.dtype} {list(values.shape)}; expected float32 {shape}"
        largest = torch.stack(values.aminmax()).abs().max().item() if values.numel() else 0.0
        if not np.isfinite(largest):
            return f"NaN or infinity in {name} ({request.split} split)"
        # Certificates rest on declared bounds, so one counterexample must stop the run.
        if request.split != "ood" and space.sup is not None and largest > space.sup * (1 + 1e-6):
            return f"|{name}| = {largest:.6g}, above its declared bound {space.sup:.6g}"
        for channel, bounds in enumerate(space.ranges if request.split != "ood" else ()):
            low, high = (end.item() for end in values[..., channel].aminmax())
            if low < np.float32(bounds.low) or high > np.float32(bounds.high):
                return f"{bounds.name} from {low:.6g} to {high:.6g}, outside its declared range"
    shape = [*((1, 1) if inputs.shared else batch), points, len(problem.v.axes)]
    if list(inputs.x.shape) != shape or not inputs.x.isfinite().all():
        return f"x as {list(inputs.x.shape)}; expected finite values in {shape}"
    if samples.ids.shape != batch or samples.ids.dtype != torch.int64:
        return f"ids as {samples.ids.dtype} {list(samples.ids.shape)}; expected int64 {list(batch)}"
    return _mesh_fault(samples, problem)


def _mesh_fault(samples: Samples, problem: Problem) -> str | None:
    inputs, u, v = samples.inputs, problem.u, problem.v
    for name, values, needed, like, last in (
        ("weights", samples.weights, v.most or v.areas, samples.y, 1),
        ("sensors", inputs.sensors, u.most, inputs.u, len(u.axes)),
        ("sensor_mask", inputs.sensor_mask, u.most, inputs.u, 1),
    ):
        shape = [*like.shape[:3], last] if needed else None
        if (got := None if values is None else list(values.shape)) != shape:
            return f"{name} as {got}; by `most` and `areas` of its spaces, expected {shape}"
        if values is None:
            continue
        if values.dtype != torch.float32 or not values.isfinite().all():
            return f"{name} as {values.dtype}; expected finite float32 numbers"
        if name == "sensors":
            continue
        real, most = values[..., 0] > 0, (v if name == "weights" else u).size
        if (values < 0).any() or not real[..., 0].all() or (real[..., 1:] > real[..., :-1]).any():
            return f"{name} that are not all above 0 up to the padding, and 0 from there on"
        if (count := real.sum(2)).max() > most:
            return f"a mesh of {count.max():,} nodes, above its declared {most:,}"
        if name == "weights" and (count != count[:, :1]).any():
            return "meshes of different sizes for the functions of one operator"
    return None
