summary: Does refining the output matrix of a deep vvRKHS cure under- and overfitting?
seeds:
- 0
- 1
- 2
datasets:
- name: many-clean
  family: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
  n_alpha: 256
  n_u: 4
  n_validation: 64
  n_holdout: 512
  n_test: 512
- name: few-noisy
  family: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
  n_alpha: 32
  n_u: 4
  n_validation: 64
  n_holdout: 512
  n_test: 512
  noise: 0.2
models:
- name: rank-2
  architecture: deep-vvrkhs
  datasets:
  - many-clean
  settings:
    hidden: 16
    rank: 2
    refine: none
- name: rank-2-larger
  architecture: deep-vvrkhs
  datasets:
  - many-clean
  settings:
    hidden: 16
    rank: 2
    refine: larger
- name: rank-2-smaller
  architecture: deep-vvrkhs
  datasets:
  - many-clean
  settings:
    hidden: 16
    rank: 2
    refine: smaller
- name: rank-32
  architecture: deep-vvrkhs
  datasets:
  - many-clean
  settings:
    hidden: 16
    rank: 32
    refine: none
- name: rank-32
  architecture: deep-vvrkhs
  datasets:
  - few-noisy
  settings:
    hidden: 16
    rank: 32
    refine: none
- name: rank-32-smaller
  architecture: deep-vvrkhs
  datasets:
  - few-noisy
  settings:
    hidden: 16
    rank: 32
    refine: smaller
- name: rank-32-larger
  architecture: deep-vvrkhs
  datasets:
  - few-noisy
  settings:
    hidden: 16
    rank: 32
    refine: larger
- name: penalised
  architecture: deep-vvrkhs
  datasets:
  - few-noisy
  settings:
    hidden: 16
    rank: 32
    refine: none
    lambda2: 1e-2
- name: penalised-smaller
  architecture: deep-vvrkhs
  datasets:
  - few-noisy
  settings:
    hidden: 16
    rank: 32
    refine: smaller
    lambda2: 1e-2
training:
  steps: 300
  loss: mse
  batch: 128
  checks: 3
bounds:
- name: holdout
name: refinement
