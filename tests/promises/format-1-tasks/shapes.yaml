family: shape-poisson
settings: {nodes: 13, refinements: 1, ood_waviness: null}
n_alpha: 4
n_u: 2
n_validation: 4
n_holdout: 4
n_test: 4
n_u_test: 1
