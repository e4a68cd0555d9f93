summary: How do our networks compare with APEBench's, on its scenarios and within
  its 33,000 parameters?
seeds:
- 0
- 1
- 2
datasets:
- name: ape-burgers
  n_alpha: 45
- name: ape-dispersion
  n_alpha: 45
  training:
    input_noise: 0
- name: ape-kdv
  n_alpha: 45
- name: ape-ks
  n_alpha: 45
- name: ape-ks-2d
  n_alpha: 45
  n_holdout: 64
  training:
    batch: 4
- name: ape-burgers-2d
  n_alpha: 48
  n_validation: 2
  training:
    steps: 400
    batch: 1
    checks: 2
models:
- name: persistence
- name: resnet
  datasets:
  - ape-burgers
  - ape-dispersion
  - ape-kdv
  - ape-ks
  - ape-ks-2d
- name: resnet
  datasets:
  - ape-burgers-2d
  settings:
    width: 12
    dilations:
    - 1
    - 2
  bounds: []
- name: unet
  datasets:
  - ape-burgers
  - ape-dispersion
  - ape-kdv
  - ape-ks
training:
  steps: 1000
bounds:
- name: holdout
name: apebench
