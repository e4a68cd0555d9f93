summary: Which of thirteen architectures is best on twelve generated families, at
  one size and a short budget?
seeds:
- 0
- 1
- 2
datasets:
- name: green
- name: heat-burgers
- name: nonlocal
- name: fractional
- name: conservation
- name: reaction-advection
- name: klein-gordon
- name: variable-diffusion
- name: variable-wave
- name: pde-mix
- name: darcy
- name: navier-stokes
models:
- name: mean
- name: mno
- name: separable
- name: deeponet
- name: deeponet-blind
- name: mionet
- name: prose
- name: koopman
- name: mlp
- name: fno
- name: kernel
- name: sketched-kernel
- name: deep-vvrkhs
parameters: 40000
training:
  steps: 500
  batch: 64
  batch_n_x: 256
  checks: 5
bounds:
- name: holdout
  settings:
    tightness: 1.25
- name: covering
name: full
