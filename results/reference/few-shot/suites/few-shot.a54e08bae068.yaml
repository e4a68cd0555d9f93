summary: How well is a new operator learnt from five examples, and what does fine-tuning
  save?
seeds:
- 0
- 1
- 2
datasets:
- n_test: 512
  n_holdout: 1024
  name: green
- n_test: 512
  n_holdout: 1024
  name: green-5
  card: green
  context: 5
  n_u: 11
- n_test: 512
  n_holdout: 1024
  name: heat-burgers
- n_test: 512
  n_holdout: 1024
  name: heat-burgers-5
  card: heat-burgers
  context: 5
  n_u: 11
- n_test: 512
  n_holdout: 1024
  name: later
  card: heat-burgers
  settings:
    time: 0.4
  seed: 1
  n_alpha:
  - 6
  - 24
  - 96
  - 384
  training:
    steps: 200
models:
- name: mno
- name: mno-linear
  architecture: mno
  settings:
    depth: 0
  datasets:
  - green
- name: in-context
  training:
    lr: 5e-3
  datasets:
  - green-5
  - heat-burgers-5
- name: example-regression
  training:
    lr: 3e-3
  settings:
    depth: 0
  datasets:
  - green-5
- name: example-regression
  training:
    lr: 3e-3
  settings:
    P: 15
  datasets:
  - heat-burgers-5
- name: deeponet-blind
  training:
    steps: 300
  datasets:
  - green-5
  - heat-burgers-5
- name: mno-transfer
  architecture: mno
  start_from: heat-burgers/mno
  training:
    lr: 3e-3
  datasets:
  - later
training:
  steps: 1500
bounds:
- name: holdout
name: few-shot
