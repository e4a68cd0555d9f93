"""Operator families that are generated on demand."""

from mnobench import Component, hookimpl

_COMPONENTS = {
    "green": ("green:Green", "Poisson problems on intervals of varying length."),
    "heat-burgers": (
        "heat_burgers:HeatBurgers",
        "Heat and Burgers equations of varying viscosity.",
    ),
    "nonlocal": ("averaging:Nonlocal", "Kernel averages whose radius varies in space."),
    "fractional": ("fractional:Fractional", "Fractional Laplacians whose order varies in space."),
    "conservation": ("conservation:Conservation", "Viscous conservation laws with a cubic flux."),
    "reaction-advection": (
        "reaction_advection:ReactionAdvection",
        "Diffusion, advection and a reaction with varying exponents.",
    ),
    "klein-gordon": ("klein_gordon:KleinGordon", "Cubic Klein-Gordon equations."),
    "variable-diffusion": (
        "variable_diffusion:VariableDiffusion",
        "Logistic growth with a diffusivity that varies in space.",
    ),
    "variable-wave": ("variable_wave:VariableWave", "Waves whose speed varies in time."),
    "pde-mix": ("pde_mix:PDEMix", "Fourteen types of equation, given as symbols and as numbers."),
    "darcy": ("darcy:Darcy", "2D Darcy flow with a varying coefficient field and source."),
    "navier-stokes": (
        "navier_stokes:NavierStokes",
        "2D incompressible flow of varying viscosity and forcing.",
    ),
    "dynamics": ("dynamics:Dynamics", "Linear terms, convection and reaction in 1D to 3D."),
    "kolmogorov": ("kolmogorov:Kolmogorov", "Forced 2D turbulence, as vorticity over time."),
    "gray-scott": ("gray_scott:GrayScott", "Two reacting species that form patterns."),
    "shape-poisson": ("shape_poisson:ShapePoisson", "Poisson problems on star-shaped domains."),
    "shape-elasticity": (
        "shape_elasticity:ShapeElasticity",
        "A plate with a hole of varying shape, under varying loads.",
    ),
    "fno-burgers": ("standard.burgers:FNOBurgers", "The FNO paper's Burgers equation."),
    "fno-darcy": ("standard.darcy:FNODarcy", "The FNO paper's Darcy flow through two materials."),
    "fno-navier-stokes": (
        "standard.navier_stokes:FNONavierStokes",
        "The FNO paper's forced 2D flow, as vorticity over time.",
    ),
    "dehoop-helmholtz": (
        "standard.helmholtz:DeHoopHelmholtz",
        "Waves near resonance, at a speed that varies in space.",
    ),
    "mixture": ("mixture:Mixture", "Several cards on one grid, as one family."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="family", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ]
