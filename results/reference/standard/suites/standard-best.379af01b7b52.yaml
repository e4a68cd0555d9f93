summary: How close does our best model come to the published errors, with minutes
  of training?
seeds:
- 0
- 1
- 2
datasets:
- name: fno-burgers
- name: fno-darcy
- name: fno-navier-stokes
- name: dehoop-helmholtz
models:
- name: resnet-long
  architecture: resnet
  datasets:
  - fno-burgers
  settings:
    width: 24
    positions: false
  training:
    steps: 16000
    batch: 16
    loss: h1
    lr: 5e-3
- name: multigrid-ensemble
  architecture: ensemble
  datasets:
  - fno-darcy
  settings:
    member:
      name: multigrid
      settings:
        fold: 1
    count: 4
  training:
    steps: 19200
    batch: 4
    loss: h1
    weight_decay: 0.05
    precision: bfloat16
    checks: 1
- name: multigrid-long
  architecture: multigrid
  datasets:
  - fno-navier-stokes
  settings:
    width: 28
    fold: 4
    channels: 1
  training:
    steps: 18000
    batch: 4
    lr: 4e-3
    input_noise: 0.005
- name: multigrid-long
  architecture: multigrid
  datasets:
  - dehoop-helmholtz
  training:
    steps: 22000
bounds:
- name: holdout
name: standard-best
