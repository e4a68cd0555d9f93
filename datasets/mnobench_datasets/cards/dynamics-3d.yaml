summary: Rollouts of the Fisher-KPP equation with drift in 3D, on a small grid.
revision: 1
family: dynamics
settings:
  dimensions: 3
  nodes: 16
  modes: 1
  frames: 10
  dt: 0.04
  substeps: 2
  precision: float32
  start: [0, 1]
  diffusion: {low: 0.005, high: 0.02, log: true, ood: [0.02, 0.03]}
  advection: [-0.5, 0.5]
  growth: 2
  quadratic: -2
rollout: {horizon: 10}
n_alpha: 48
n_u: 1
n_validation: 8
n_holdout: 128
n_test: 32
n_u_test: 1
training: {batch: 4, batch_n_u: 1}
