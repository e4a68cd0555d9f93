summary: Does any model beat a classical solver on a coarse grid? Ten problems, 30
  s for each fit.
seeds:
- 0
datasets:
- name: heat-burgers
  n_holdout: 1024
  test_noise:
  - 0.01
  - 0.05
- name: conservation
  n_holdout: 1024
  test_noise:
  - 0.01
  - 0.05
- name: reaction-advection
  n_holdout: 1024
- name: darcy
  n_holdout: 1024
  test_noise:
  - 0.01
  - 0.05
- name: navier-stokes
  n_holdout: 1024
- name: kolmogorov
- name: fno-burgers
  n_holdout: 1024
- name: fno-darcy
  n_holdout: 256
- name: fno-navier-stokes
  n_holdout: 64
- name: dehoop-helmholtz
  n_holdout: 256
models:
- name: mno
- name: pca-net
- name: resnet
  datasets:
  - heat-burgers
  - fno-burgers
  - conservation
  - reaction-advection
- name: multigrid
  datasets:
  - darcy
  - navier-stokes
  - kolmogorov
  - fno-darcy
  - fno-navier-stokes
  - dehoop-helmholtz
- name: solver
  datasets:
  - conservation
  - reaction-advection
  - darcy
  - navier-stokes
  - dehoop-helmholtz
  sweep:
    coarsen:
    - 1
    - 2
    - 3
    - 4
    - 5
    - 6
    - 8
    - 12
- name: solver
  datasets:
  - kolmogorov
  - fno-navier-stokes
  sweep:
    coarsen:
    - 1
    - 1.5
    - 2
    - 2.5
    - 3
    - 3.5
    - 4
    - 6
- name: solver
  datasets:
  - heat-burgers
  - fno-burgers
  - fno-darcy
  sweep:
    coarsen:
    - 1
    - 5
    - 7
    - 10
    - 15
    - 20
    - 30
    - 60
metrics:
- name: residual
- name: conservation
bounds:
- name: holdout
training:
  seconds: 30
name: solvers
