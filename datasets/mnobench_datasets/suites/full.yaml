summary: Which of thirteen architectures is best on twelve generated families, at one size and a short budget?
seeds: [0, 1, 2]
datasets:
  - green
  - heat-burgers
  - nonlocal
  - fractional
  - conservation
  - reaction-advection
  - klein-gordon
  - variable-diffusion
  - variable-wave
  - pde-mix
  - darcy
  - navier-stokes
models:
  - mean
  - mno
  - separable
  - deeponet
  - deeponet-blind
  - mionet
  - prose
  - koopman
  - mlp
  - fno
  - kernel
  - sketched-kernel
  - deep-vvrkhs
parameters: 40000
# Small batches, because `fno` in 2D and `prose` cost 10 to 50 times as much as the others.
training: {steps: 500, batch: 64, batch_n_x: 256, checks: 5}
bounds: [{name: holdout, settings: {tightness: 1.25}}, covering]
