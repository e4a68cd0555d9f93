"""How the cost of `transolver` grows with the size of a mesh."""

import torch

from mnobench.api import Axis, Inputs, Problem, Space
from mnobench_models.transolver import Transolver
from timing import apart, peak_megabytes, timed

NODES = (1_000, 10_000, 100_000)


def _step(nodes):
    """The seconds and the further megabytes of one forward and backward pass."""
    space = Space(axes=(Axis(), Axis(name="y")), most=nodes)
    model = Transolver().build(Problem(alpha=Space(channels=0), u=space, v=space))

    def step(count):
        x, u = torch.rand(1, 1, count, 2), torch.randn(1, 1, count, 1)
        mesh = {"sensors": x, "sensor_mask": torch.ones_like(u)}
        model(Inputs(alpha=torch.zeros(1, 1, 0), u=u, x=x, **mesh)).square().mean().backward()

    step(10)
    before = peak_megabytes()
    return min(timed(step, nodes)[0] for _ in range(3)), peak_megabytes() - before


def rows():
    seconds, megabytes = zip(*(apart(_step, nodes) for nodes in NODES), strict=True)
    sizes = " and ".join(f"{nodes:,}" for nodes in NODES[1:])
    for name, values, unit in (("time", seconds, "s"), ("memory", megabytes, "MB")):
        yield (
            f"A step of `transolver` on {sizes} nodes, each against a tenth as many: {name}",
            f"{values[1] / values[0]:.1f} and {values[2] / values[1]:.1f} times",
            ", ".join(f"{value:.3g} {unit}" for value in values),
        )
