summary: Does refining the output matrix of a deep vvRKHS cure under- and overfitting?
seeds: [0, 1, 2]
datasets:
  - &clean
    name: many-clean
    family: heat-burgers
    settings: {sensors: 32, nodes: 32, ood_nu: null}
    n_alpha: 256
    n_u: 4
    n_validation: 64
    n_holdout: 512
    n_test: 512
  - {<<: *clean, name: few-noisy, n_alpha: 32, noise: 0.2}
models:
  # Underfitting: M keeps two directions of the outputs.
  - &under
    name: rank-2
    architecture: deep-vvrkhs
    datasets: [many-clean]
    settings: &low {hidden: 16, rank: 2, refine: none}
  - {<<: *under, name: rank-2-larger, settings: {<<: *low, refine: larger}}
  - {<<: *under, name: rank-2-smaller, settings: {<<: *low, refine: smaller}}
  - {<<: *under, name: rank-32, settings: &full {<<: *low, rank: 32}}
  # Overfitting: M keeps all of them. The usual cure, a larger penalty, is the control.
  - &over {name: rank-32, architecture: deep-vvrkhs, datasets: [few-noisy], settings: *full}
  - {<<: *over, name: rank-32-smaller, settings: {<<: *full, refine: smaller}}
  - {<<: *over, name: rank-32-larger, settings: {<<: *full, refine: larger}}
  - {<<: *over, name: penalised, settings: {<<: *full, lambda2: 1e-2}}
  - {<<: *over, name: penalised-smaller, settings: {<<: *full, lambda2: 1e-2, refine: smaller}}
training: {steps: 300, loss: mse, batch: 128, checks: 3}
bounds: [holdout]  # this bound records the training error too
