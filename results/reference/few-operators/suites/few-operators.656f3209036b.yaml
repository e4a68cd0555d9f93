summary: Do more inputs make up for few operators, with one parameter or a function
  as alpha?
seeds:
- 0
- 1
- 2
datasets:
- name: green
  n_alpha:
  - 4
  - 16
  n_u:
  - 16
  - 128
  - 1024
  n_validation: 32
  n_test: 1024
- name: green-many
  n_alpha:
  - 256
  n_u:
  - 1
  - 16
  n_validation: 32
  n_test: 1024
  card: green
- name: nonlocal
  n_alpha:
  - 4
  - 16
  n_u:
  - 16
  - 128
  - 1024
  n_validation: 32
  n_test: 1024
- name: nonlocal-many
  n_alpha:
  - 256
  n_u:
  - 1
  - 16
  n_validation: 32
  n_test: 1024
  card: nonlocal
models:
- name: mno
  settings:
    width: 32
    depth: 0
training:
  steps: 600
  batch: 128
  checks: 4
bounds: []
name: few-operators
