summary: How well are shapes learnt from their meshes, with or without their parameters,
  and on finer grids?
seeds:
- 0
datasets:
- name: shape-poisson
  test_grids:
  - 33
- name: shape-elasticity
- name: shape-poisson-hidden
  n_holdout: 256
- name: shape-elasticity-hidden
  n_holdout: 256
- name: heat-burgers
  n_test: 256
  test_grids:
  - 128
  - 256
models:
- name: mean
- name: mno
  settings:
    components: 48
  training:
    steps: 4000
    batch: 64
  datasets:
  - shape-poisson
  - shape-elasticity
- name: mno
  settings:
    components: 48
  training:
    steps: 1000
    batch: 64
  datasets:
  - shape-poisson-hidden
  - shape-elasticity-hidden
  - heat-burgers
- name: pca-net
  settings:
    components: 48
  training:
    steps: 1000
    batch: 64
  datasets:
  - shape-poisson
  - shape-poisson-hidden
- name: transolver
  training:
    steps: 1000
    batch: 16
    lr: 5e-3
  datasets:
  - shape-poisson
  - shape-poisson-hidden
- name: fno
  datasets:
  - heat-burgers
  training:
    steps: 1000
    batch: 64
bounds:
- name: holdout
- name: band
name: geometry
