family: darcy
settings: {sensors: 8, nodes: 8}
n_alpha: 16
n_u: 1
n_validation: 8
n_holdout: 8
n_test: 4
n_u_test: 1
