summary: Can bounds from the training data say something, with small models and very
  many operators?
seeds:
- 0
datasets:
- name: two-mode-heat
  family: heat-burgers
  settings:
    burgers_share: 0
    ood_nu: null
    inputs:
      modes: 2
    sensors: 5
    nodes: 8
  n_alpha: 4194304
  n_u: 1
  n_validation: 1024
  n_test: 16384
  seed: 2
  training:
    steps: 1000
    lr: 3e-2
    loss: mse
    solve_last_layer: false
- name: two-mode-heat-4k
  family: heat-burgers
  settings:
    burgers_share: 0
    ood_nu: null
    inputs:
      modes: 2
    sensors: 5
    nodes: 8
  n_alpha: 4096
  n_u: 1
  n_validation: 1024
  n_test: 16384
  seed: 2
  training:
    steps: 1000
    lr: 3e-2
    loss: mse
    solve_last_layer: false
- name: narrow-heat
  family: heat-burgers
  settings:
    burgers_share: 0
    ood_nu: null
    inputs:
      modes: 2
    sensors: 8
    nodes: 8
    nu:
    - 0.01
    - 0.04
  n_alpha: 131072
  n_u: 1
  seed: 2
- name: narrow-heat-4k
  family: heat-burgers
  settings:
    burgers_share: 0
    ood_nu: null
    inputs:
      modes: 2
    sensors: 8
    nodes: 8
    nu:
    - 0.01
    - 0.04
  n_alpha: 4096
  n_u: 1
  seed: 2
- name: heat-burgers
  n_alpha: 4194304
  n_u: 1
  n_validation: 1024
  seed: 4
models:
- name: mno-2-terms
  architecture: mno
  datasets:
  - two-mode-heat
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
  settings:
    P: 1
    H: 2
    frequencies: 1
    depth: 0
    trunk_depth: 0
    skip: false
    alpha_depth: 1
    alpha_width: 2
    alpha_activation: tanh
- name: mno-4-terms
  architecture: mno
  datasets:
  - two-mode-heat
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
  settings:
    P: 2
    H: 2
    frequencies: 2
    depth: 0
    trunk_depth: 0
    skip: false
    alpha_depth: 1
    alpha_width: 2
    alpha_activation: tanh
- name: mno
  datasets:
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
  training:
    lr: 1e-2
- name: koopman-penalised
  architecture: koopman
  datasets:
  - two-mode-heat
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: koopman
  - name: spectral
  settings:
    width: 7
    depth: 0
    radius: 3
    penalty: 0.18
- name: affine
  architecture: mlp
  datasets:
  - two-mode-heat
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: koopman-split
  - name: frobenius
  - name: spectral
  settings:
    depth: 0
- name: koopman-7
  architecture: koopman
  datasets:
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: koopman
  - name: spectral
  settings:
    width: 7
    depth: 1
- name: koopman-32
  architecture: koopman
  datasets:
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: koopman
  - name: spectral
  settings:
    width: 32
    depth: 2
- name: koopman-linear
  architecture: koopman
  datasets:
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: pac-bayes
  - name: koopman-split
  - name: spectral
  settings:
    width: 7
    depth: 1
    head: linear
- name: mlp-7
  architecture: mlp
  datasets:
  - two-mode-heat-4k
  bounds:
  - name: holdout
  - name: pac-bayes
  - name: koopman-split
  - name: frobenius
  - name: spectral
  settings:
    width: 7
    depth: 1
- name: sketched-huber
  architecture: sketched-kernel
  datasets:
  - narrow-heat
  - narrow-heat-4k
  bounds:
  - name: holdout
  - name: sketch
  - name: perron-frobenius
  settings:
    loss: huber
    size: 96
    ridge: 10
    M: estimated
    alpha_kernel: gaussian
    alpha_length: 4
    u_kernel: linear
    u_length: 2
- name: deep-frozen
  architecture: deep-vvrkhs
  datasets:
  - narrow-heat
  bounds:
  - name: holdout
  - name: perron-frobenius
  settings:
    inner_share: 0.125
    hidden: 8
    lambda1: 1e-4
    lambda2: 3e-3
    refine: smaller
- name: mno-quantised
  architecture: mno
  datasets:
  - heat-burgers
  bounds:
  - name: holdout
  - name: compression
  - name: covering
  - name: covering-printed
  settings:
    components: 18
    width: 24
    depth: 3
    activation: silu
    skip: false
    P: 6
    H: 4
    alpha_width: 6
    alpha_activation: tanh
    trunk_depth: 0
  training:
    quantise: true
    compress: 0.25
    epochs: 6
    batch: 512
    lr: 3e-3
    weight_decay: 0
name: nonvacuous
