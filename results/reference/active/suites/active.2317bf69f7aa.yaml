summary: Do n chosen training operators do as well as n random ones, or as the 2n
  of the data sets named -twice?
seeds:
- 0
- 1
- 2
datasets:
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  sweep:
    choose:
    - random
    - spread
    - disagreement
  name: green
  n_alpha: 8
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  name: green-twice
  card: green
  n_alpha: 16
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  sweep:
    choose:
    - random
    - spread
    - disagreement
  name: heat
  card: heat-burgers
  settings:
    burgers_share: 0
  n_alpha: 6
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  name: heat-twice
  card: heat-burgers
  settings:
    burgers_share: 0
  n_alpha: 12
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  sweep:
    choose:
    - random
    - spread
    - disagreement
  name: heat-burgers
  n_alpha: 8
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  name: heat-burgers-twice
  card: heat-burgers
  n_alpha: 16
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  sweep:
    choose:
    - random
    - spread
    - disagreement
  name: klein-gordon
  n_alpha: 6
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  name: klein-gordon-twice
  card: klein-gordon
  n_alpha: 12
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  sweep:
    choose:
    - random
    - spread
    - disagreement
  name: fractional
  n_alpha: 16
- n_u: 64
  n_validation: 64
  n_test: 256
  n_holdout: 256
  name: fractional-twice
  card: fractional
  n_alpha: 32
models:
- name: mno
training:
  steps: 300
bounds:
- name: holdout
name: active
