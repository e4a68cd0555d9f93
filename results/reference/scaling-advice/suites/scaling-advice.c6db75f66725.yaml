summary: Does the advice of `mnobench scaling` beat even splits of the same budget,
  on fresh data?
seeds:
- 10
- 11
- 12
- 13
- 14
- 15
- 16
- 17
- 18
- 19
datasets:
- name: 100-advice
  family: green
  n_alpha: 58
  n_u: 12
  n_x: 39
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
- name: 100-equal-spending
  family: green
  n_alpha: 133
  n_u: 10
  n_x: 10
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
- name: 100-equal-counts
  family: green
  n_alpha: 30
  n_u: 30
  n_x: 30
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
- name: 1000-advice
  family: green
  n_alpha: 19
  n_u: 24
  n_x: 36
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
- name: 1000-equal-spending
  family: green
  n_alpha: 13
  n_u: 100
  n_x: 10
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
- name: 1000-equal-counts
  family: green
  n_alpha: 23
  n_u: 22
  n_x: 22
  points: iid
  noise: 0.003
  n_validation: 32
  n_test: 1024
  seed: 1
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
bounds: []
name: scaling-advice
