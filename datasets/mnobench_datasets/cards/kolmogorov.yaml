summary: Rollouts of forced 2D flow of varying viscosity.
revision: 1
family: kolmogorov
rollout: {horizon: 20}
n_alpha: 48
n_u: 1
n_validation: 8
n_holdout: 64
n_test: 32
n_u_test: 1
training: {batch: 4, batch_n_u: 1}
