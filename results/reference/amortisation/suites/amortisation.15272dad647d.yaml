summary: Does one model for heat and Burgers match one for each, at equal total parameters
  and data?
seeds:
- 0
- 1
- 2
datasets:
- name: both
  family: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
  n_alpha:
  - 32
  - 128
  - 1024
  n_u: 8
  n_validation: 64
- name: heat
  family: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
    burgers_share: 0
  n_alpha:
  - 16
  - 64
  - 512
  n_u: 8
  n_validation: 32
- name: burgers
  family: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
    burgers_share: 1
  n_alpha:
  - 16
  - 64
  - 512
  n_u: 8
  n_validation: 32
models:
- name: mno-4k
  architecture: mno
  parameters: 4000
  datasets:
  - both
- name: mno-2k
  architecture: mno
  parameters: 2000
  datasets:
  - heat
  - burgers
- name: mno-16k
  architecture: mno
  parameters: 16000
  datasets:
  - both
- name: mno-8k
  architecture: mno
  parameters: 8000
  datasets:
  - heat
  - burgers
- name: mno-14k
  architecture: mno
  parameters: 14000
  datasets:
  - burgers
training:
  steps: 800
  batch: 128
  checks: 4
bounds: []
name: amortisation
