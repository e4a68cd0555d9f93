summary: Rollouts of Burgers' equation in 2D, of varying viscosity and drift.
revision: 1
family: dynamics
settings:
  dimensions: 2
  nodes: 32
  modes: 2
  dt: 0.01
  substeps: 2
  precision: float32
  diffusion: {low: 0.02, high: 0.05, log: true, ood: [0.05, 0.07]}
  advection: [-1, 1]
  convection: -0.5
rollout: {horizon: 20}
n_alpha: 64
n_u: 1
n_validation: 16
n_holdout: 256
n_test: 64
n_u_test: 1
training: {batch: 8, batch_n_u: 1}
