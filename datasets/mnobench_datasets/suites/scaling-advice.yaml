summary: Does the advice of `mnobench scaling` beat even splits of the same budget, on fresh data?
seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
# The plans that the suite `scaling` gives for a budget of 40,000, where an input costs 10, a point
# 1, and an operator 100 or 1,000. Model, recipe and noise are those of `scaling`.
datasets:
  - &green
    name: 100-advice
    family: green
    n_alpha: 58
    n_u: 12
    n_x: 39
    points: iid
    noise: 0.003
    n_validation: 32
    n_test: 1024
    seed: 1
  - {<<: *green, name: 100-equal-spending, n_alpha: 133, n_u: 10, n_x: 10}
  - {<<: *green, name: 100-equal-counts, n_alpha: 30, n_u: 30, n_x: 30}
  - {<<: *green, name: 1000-advice, n_alpha: 19, n_u: 24, n_x: 36}
  - {<<: *green, name: 1000-equal-spending, n_alpha: 13, n_u: 100, n_x: 10}
  - {<<: *green, name: 1000-equal-counts, n_alpha: 23, n_u: 22, n_x: 22}
models:
  - name: mno
    settings: {width: 24, depth: 0}
training: {steps: 400, loss: mse, batch: 128, checks: 4}
bounds: []
