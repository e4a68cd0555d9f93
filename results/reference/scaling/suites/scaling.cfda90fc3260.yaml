summary: How does the error fall with operators, inputs and points, and rise with
  noise?
seeds:
- 0
- 1
- 2
- 3
datasets:
- name: green
  points: iid
  n_alpha:
  - 4
  - 12
  - 36
  - 108
  n_u:
  - 4
  - 16
  - 64
  n_x:
  - 4
  - 16
  - 64
  noise: 0.003
  n_validation: 32
  n_test: 1024
- name: green
  points: iid
  n_alpha:
  - 12
  - 108
  n_u: 16
  n_x:
  - 4
  - 64
  noise:
  - 0
  - 0.01
  n_validation: 32
  n_test: 1024
models:
- name: mno
  settings:
    width: 24
    depth: 0
training:
  steps: 400
  loss: mse
  batch: 128
  checks: 4
bounds:
- name: covering
name: scaling
