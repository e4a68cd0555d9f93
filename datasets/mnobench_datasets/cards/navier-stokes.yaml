summary: 2D periodic flow of varying viscosity and forcing, from vorticity to velocity.
revision: 1
family: navier-stokes
n_alpha: 256
n_u: 12
n_test: 512
