summary: One cell of each kind that format 2 has added.
datasets:
- family: heat-burgers
  settings:
    sensors: 8
    nodes: 8
    inputs:
      modes: 2
  n_alpha: 16
  n_u: 2
  n_validation: 16
  n_holdout: 128
  n_test: 8
  name: plain
  training: {}
  card: null
- family: darcy
  settings:
    sensors: 8
    nodes: 8
  n_alpha: 16
  n_u: 1
  n_validation: 8
  n_holdout: 8
  n_test: 4
  n_u_test: 1
  name: square
  training: {}
  card: null
- family: file
  settings:
    path:
    - meshes.h5
    y:
    - key: '*/w'
      axes: sample t point
      points: '*/xy'
    independent: true
  rollout: {}
  name: runs
  training: {}
  card: null
- family: heat-burgers
  settings:
    sensors: 8
    nodes: 8
    inputs:
      modes: 2
  n_alpha: 16
  n_u: 2
  n_validation: 16
  n_holdout: 128
  n_test: 8
  name: noisy
  training: {}
  card: null
  test_noise:
  - 0.05
  test_grids:
  - 16
- name: designs
  family: table
  folds: 3
  settings:
    path: designs.csv
    outputs:
    - stress
    missing: drop
    independent: true
models:
- name: mno
  datasets:
  - plain
  - noisy
  settings:
    width: 4
  bounds:
  - name: holdout
  - name: band
- name: ensemble
  datasets:
  - plain
  settings:
    member:
      name: mlp
      settings:
        width: 4
    count: 2
- name: transformed
  datasets:
  - plain
  settings:
    member:
      name: pca-net
      settings:
        width: 4
- name: solver
  datasets:
  - plain
  settings:
    coarsen: 2
- name: multigrid
  datasets:
  - square
  settings:
    width: 4
- name: ffno
  datasets:
  - square
  settings:
    width: 4
  training:
    augment: true
- name: linear-no
  datasets:
  - square
  settings:
    width: 4
    depth: 1
- name: transolver
  datasets:
  - runs
  settings:
    width: 4
    depth: 1
    slices: 2
- name: gp
  datasets:
  - designs
  bounds:
  - name: band
metrics:
- name: residual
training:
  steps: 40
  checks: 2
bounds:
- name: holdout
name: suite
