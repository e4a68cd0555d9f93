summary: Can bounds from the training data say something, with small models and very many operators?
# The settings were tuned on data from lower card seeds. A certificate needs data that did not
# influence the settings, so try changes with `--set seed=0`, and then give the cards below a seed
# that has not been used yet.
seeds: [0]
datasets:
  - &heat
    name: two-mode-heat
    family: heat-burgers
    settings: &two-modes
      burgers_share: 0
      ood_nu: null
      inputs: {modes: 2}
      sensors: 5
      nodes: 8
    n_alpha: 4194304
    n_u: 1
    n_validation: 1024
    n_test: 16384
    seed: &fresh 2
    # `covering` pays for the largest weight, which solving for the last layer may raise.
    training: {steps: 1000, lr: 3e-2, loss: mse, solve_last_layer: false}
  # The small sets have few enough operators to measure Rademacher complexities.
  - {<<: *heat, name: two-mode-heat-4k, n_alpha: 4096}
  # Without high viscosities no target is tiny, which keeps the Lipschitz constant of the
  # relative error low.
  - &narrow
    name: narrow-heat
    family: heat-burgers
    settings: {<<: *two-modes, nu: [0.01, 0.04], sensors: 8}
    n_alpha: 131072
    n_u: 1
    seed: *fresh
  - {<<: *narrow, name: narrow-heat-4k, n_alpha: 4096}
  - {name: heat-burgers, n_alpha: 4194304, n_u: 1, n_validation: 1024, seed: 4}
models:
  - name: mno-2-terms
    architecture: mno
    datasets: [two-mode-heat]
    bounds: [holdout, covering, covering-printed]
    settings: &tiny
      {P: 1, H: 2, frequencies: 1, depth: 0, trunk_depth: 0, skip: false,
       alpha_depth: 1, alpha_width: 2, alpha_activation: tanh}
  - name: mno-4-terms
    architecture: mno
    datasets: [two-mode-heat]
    bounds: [holdout, covering, covering-printed]
    settings: {<<: *tiny, P: 2, frequencies: 2}
  - name: mno
    datasets: [two-mode-heat-4k]
    bounds: [holdout, covering, covering-printed]
    training: {lr: 1e-2}
  # The loss includes the model's own bound. With a stronger penalty it predicts zero.
  - name: koopman-penalised
    architecture: koopman
    datasets: [two-mode-heat, two-mode-heat-4k]
    bounds: [holdout, koopman, spectral]
    settings: {width: 7, depth: 0, radius: 3, penalty: 0.18}
  # A baseline with about the same error as `koopman-penalised`.
  - name: affine
    architecture: mlp
    datasets: [two-mode-heat, two-mode-heat-4k]
    bounds: [holdout, koopman-split, frobenius, spectral]
    settings: {depth: 0}
  - name: koopman-7
    architecture: koopman
    datasets: [two-mode-heat-4k]
    bounds: [holdout, koopman, spectral]
    settings: {width: 7, depth: 1}
  - name: koopman-32
    architecture: koopman
    datasets: [two-mode-heat-4k]
    bounds: [holdout, koopman, spectral]
    settings: {width: 32, depth: 2}
  - name: koopman-linear
    architecture: koopman
    datasets: [two-mode-heat-4k]
    bounds: [holdout, pac-bayes, koopman-split, spectral]
    settings: {width: 7, depth: 1, head: linear}
  - name: mlp-7
    architecture: mlp
    datasets: [two-mode-heat-4k]
    bounds: [holdout, pac-bayes, koopman-split, frobenius, spectral]
    settings: {width: 7, depth: 1}
  - name: sketched-huber
    architecture: sketched-kernel
    datasets: [narrow-heat, narrow-heat-4k]
    bounds: [holdout, sketch, perron-frobenius]
    settings:
      {loss: huber, size: 96, ridge: 10, M: estimated,
       alpha_kernel: gaussian, alpha_length: 4, u_kernel: linear, u_length: 2}
  - name: deep-frozen
    architecture: deep-vvrkhs
    datasets: [narrow-heat]
    bounds: [holdout, perron-frobenius]
    settings: {inner_share: 0.125, hidden: 8, lambda1: 1e-4, lambda2: 3e-3, refine: smaller}
  # Six passes over the operators.
  - name: mno-quantised
    architecture: mno
    datasets: [heat-burgers]
    bounds: [holdout, compression, covering, covering-printed]
    settings:
      {components: 18, width: 24, depth: 3, activation: silu, skip: false, P: 6, H: 4,
       alpha_width: 6, alpha_activation: tanh, trunk_depth: 0}
    training: {quantise: true, compress: 0.25, epochs: 6, batch: 512, lr: 3e-3, weight_decay: 0}
