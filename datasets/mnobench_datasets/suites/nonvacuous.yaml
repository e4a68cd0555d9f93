summary: Where the papers' bounds say something, with tiny models and very many operators.
seeds: [0]
datasets:
  - name: two-mode-heat
    family: heat-burgers
    settings: &two-modes
      burgers_share: 0
      ood_nu: null
      inputs: {modes: 2}
      sensors: 5
      nodes: 8
    n_alpha: 2097152
    n_u: 1
    n_validation: 1024
    n_test: 16384
    seed: 1  # the settings below were chosen on seed 0, and a certificate needs fresh data
    training: &short {steps: 1000, lr: 3e-2, loss: mse}
  # Few enough operators to measure Rademacher complexities.
  - name: two-mode-heat-4k
    family: heat-burgers
    settings: *two-modes
    n_alpha: 4096
    n_u: 1
    n_validation: 1024
    seed: 1
    training: *short
models:
  - name: mno-2-terms
    architecture: mno
    datasets: [two-mode-heat]
    bounds: [holdout, covering, covering-printed]
    settings:
      {P: 1, H: 2, frequencies: 1, depth: 0, trunk_depth: 0, skip: false,
       alpha_depth: 1, alpha_width: 2, alpha_activation: tanh}
  - name: mno-4-terms
    architecture: mno
    datasets: [two-mode-heat, two-mode-heat-4k]
    bounds: [holdout, covering, covering-printed]
    settings:
      {P: 2, H: 2, frequencies: 2, depth: 0, trunk_depth: 0, skip: false,
       alpha_depth: 1, alpha_width: 2, alpha_activation: tanh}
  # Trained against its own bound.
  - name: koopman-penalised
    architecture: koopman
    datasets: [two-mode-heat, two-mode-heat-4k]
    bounds: [holdout, koopman, spectral]
    settings: {width: 7, depth: 0, radius: 3.5, penalty: 0.2}
  - name: koopman-linear
    architecture: koopman
    datasets: [two-mode-heat-4k]
    bounds: [holdout, koopman-split, spectral]
    settings: {width: 7, depth: 1, head: linear, activation: leaky_softplus, a: 0.1}
  - name: mlp
    datasets: [two-mode-heat, two-mode-heat-4k]
    bounds: [holdout, koopman-split, frobenius, spectral]
    settings: {width: 7, depth: 1, activation: relu}
  - name: mno
    datasets: [two-mode-heat-4k]
    bounds: [holdout, pac-bayes]
    settings: {width: 16}
