summary: 2D Darcy flow with a smooth coefficient field and a varying source.
revision: 1
family: darcy
n_alpha: 1024
n_u: 8
n_test: 1024
