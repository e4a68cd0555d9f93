summary: With 16 solved operators, does the equation's residual on unsolved inputs
  help?
seeds:
- 0
- 1
- 2
datasets:
- name: green
  n_alpha: 16
  n_validation: 16
  n_test: 512
- name: conservation
  n_alpha: 16
  n_validation: 16
- name: darcy
  n_alpha: 16
  n_validation: 16
models:
- name: mno
- name: mno-residual
  architecture: mno
  training:
    unsolved: {}
metrics:
- name: residual
- name: conservation
bounds:
- name: holdout
training:
  seconds: 10
  batch: 64
name: unsolved
