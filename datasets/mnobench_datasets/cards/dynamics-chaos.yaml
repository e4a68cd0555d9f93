summary: Rollouts of the Kuramoto-Sivashinsky equation, with a varying anti-diffusion.
revision: 1
family: dynamics
settings:
  nodes: 96
  length: 40
  dt: 0.5
  substeps: 4
  warmup: 60
  diffusion: {low: -1.1, high: -0.9, ood: [-1.2, -1.1]}
  hyperdiffusion: -1
  convection: -1
rollout: {horizon: 100}
n_alpha: 64
n_u: 1
n_validation: 16
n_holdout: 256
n_test: 64
n_u_test: 1
training: {batch: 32, batch_n_u: 1}
