family: dynamics
settings: {nodes: 16, dt: 0.01, substeps: 2, diffusion: [0.02, 0.04]}
rollout: {history: 2, horizon: 3, training_horizon: 3}
n_alpha: 16
n_u: 1
n_validation: 16
n_holdout: 16
n_test: 8
n_u_test: 1
