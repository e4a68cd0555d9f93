summary: Rollouts of Burgers' equation with dispersion, where three coefficients vary.
revision: 1
family: dynamics
settings:
  nodes: 128
  dt: 0.01
  substeps: 4
  diffusion: {low: 0.01, high: 0.03, log: true, ood: [0.008, 0.01]}
  convection: [-1, -0.5]
  dispersion: [-5.0e-5, 5.0e-5]
rollout: {horizon: 40}
n_alpha: 128
n_u: 1
n_validation: 16
n_holdout: 512
n_test: 128
n_u_test: 1
training: {batch: 32, batch_n_u: 1}
