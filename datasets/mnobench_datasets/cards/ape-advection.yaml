summary: APEBench's scenario for advection in 1D.
revision: 1
family: dynamics
settings:
  units: difficulty
  scheme: apebench
  nodes: 160
  advection: -4
rollout: {horizon: 100, training_horizon: 50}
n_alpha: 50
n_u: 1
n_validation: 5
n_holdout: 256
n_test: 30
n_u_test: 1
training: {batch: 20}
