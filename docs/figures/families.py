"""Draws one picture for each family in docs/families.md: python docs/figures/families.py"""

from io import BytesIO
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from mnobench.api import Draw, Family, FourierSeries, Space
from mnobench_families.averaging import Nonlocal
from mnobench_families.conservation import Conservation
from mnobench_families.darcy import Darcy
from mnobench_families.equations import EQUATIONS
from mnobench_families.fractional import Fractional
from mnobench_families.green import Green
from mnobench_families.heat_burgers import HeatBurgers
from mnobench_families.klein_gordon import KleinGordon
from mnobench_families.navier_stokes import NavierStokes
from mnobench_families.pde_mix import PDEMix
from mnobench_families.reaction_advection import ReactionAdvection
from mnobench_families.variable_diffusion import VariableDiffusion
from mnobench_families.variable_wave import VariableWave

FINE = {"sensors": 128, "nodes": 128}
SQUARE = {"sensors": 48, "nodes": 48}
FAMILIES: dict[str, Family] = {
    "green": Green(**FINE),
    "heat-burgers": HeatBurgers(**FINE),
    "nonlocal": Nonlocal(**FINE),
    "nonlocal-2d": Nonlocal(
        dimensions=2,
        profile="gaussian",
        radius=(0.02, 0.12),
        inputs=FourierSeries(modes=3, decay=1.0),
        **SQUARE,
    ),
    "fractional": Fractional(**FINE),
    "conservation": Conservation(snapshots=64, **FINE),
    "reaction-advection": ReactionAdvection(snapshots=64, **FINE),
    "klein-gordon": KleinGordon(snapshots=64, **FINE),
    "variable-diffusion": VariableDiffusion(snapshots=64, **FINE),
    "variable-wave": VariableWave(snapshots=64, **FINE),
    "darcy": Darcy(**SQUARE),
    "navier-stokes": NavierStokes(**SQUARE),
}


def image(panel: Axes, space: Space, values: Tensor, **style: float) -> object:
    """A function on two axes, with x across."""
    grid, (across, up) = values.view(space.grid), space.axes
    if across.name == "t":
        grid, across, up = grid.T, up, across
    panel.set(xlabel=across.name, ylabel=up.name)
    extent = (*across.extent, *up.extent)
    return panel.imshow(grid.T, origin="lower", extent=extent, aspect="auto", **style)


def portrait(family: Family) -> Figure:
    """alpha if it is a function, u and the output: three samples as curves, or one as images."""
    problem, samples = family.problem(), family.draw(Draw(n_alpha=3, n_u=1, seed=1))
    count = 3 if len(problem.v.axes) == 1 else 1
    parts = [("alpha", problem.alpha, samples.inputs.alpha[..., 0])] if problem.alpha.axes else []
    parts.append(("u", problem.u, samples.inputs.u[:, 0, :, 0]))
    for channel, values in enumerate(samples.y[:, 0].unbind(-1)):
        suffix = f", channel {channel}" if problem.v.channels > 1 else ""
        parts.append((f"G[alpha][u]{suffix}", problem.v, values))
    figure, panels = plt.subplots(1, len(parts), figsize=(2.7 * len(parts), 2.1))
    for panel, (title, space, values) in zip(panels, parts, strict=True):
        panel.set_title(title)
        if len(space.axes) == 1:
            panel.plot(space.points[:, 0], values[:count].T)
            panel.set_xlabel(space.axes[0].name)
        else:
            figure.colorbar(image(panel, space, values[0]))
    return figure


def gallery() -> Figure:
    """Every type of pde-mix from the same initial state."""
    figure, panels = plt.subplots(2, 7, figsize=(9.5, 3), sharex=True, sharey=True)
    for panel, name in zip(panels.flat, EQUATIONS, strict=True):
        family = PDEMix(equations=(name,), snapshots=64, **FINE)
        values = family.draw(Draw(n_alpha=1, seed=1)).y[0, 0, :, 0]
        shown = image(panel, family.problem().v, values, vmin=-0.2, vmax=1.2)
        panel.set_title(name, fontsize=8)
        panel.label_outer()
    figure.colorbar(shown, ax=panels, pad=0.01)
    return figure


def save(figure: Figure, name: str) -> None:
    buffer = BytesIO()
    figure.savefig(buffer, dpi=90)
    small = Image.open(buffer).convert("RGB").quantize(128, dither=Image.Dither.NONE)
    small.save(Path(__file__).with_name(f"family-{name}.png"), optimize=True)
    plt.close(figure)


if __name__ == "__main__":
    plt.rcParams.update({"font.size": 8, "figure.constrained_layout.use": True})
    for name, family in FAMILIES.items():
        save(portrait(family), name)
    save(gallery(), "pde-mix")
