summary: Do the bounds order models as their measured gaps do? `mnobench ranking`
  answers from these fits.
seeds:
- 0
- 1
- 2
datasets:
- name: heat-burgers
  settings:
    sensors: 16
    nodes: 16
    ood_nu: null
    inputs:
      modes: 4
      amplitude: 0.79
  n_alpha: 64
  n_u: 4
  n_validation: 64
  n_holdout: 1024
  n_test: 1024
training:
  steps: 300
  batch: 128
  checks: 1
  solve_last_layer: false
models:
- name: mno-8-0
  architecture: mno
  settings:
    width: 8
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-8-1
  architecture: mno
  settings:
    width: 8
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-8-4
  architecture: mno
  settings:
    width: 8
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-16-0
  architecture: mno
  settings:
    width: 16
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-16-1
  architecture: mno
  settings:
    width: 16
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-16-4
  architecture: mno
  settings:
    width: 16
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-32-0
  architecture: mno
  settings:
    width: 32
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-32-1
  architecture: mno
  settings:
    width: 32
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mno-32-4
  architecture: mno
  settings:
    width: 32
    depth: 2
    trunk_depth: 2
    activation: gelu
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: covering
  - name: covering-printed
- name: mlp-18-0
  architecture: mlp
  settings:
    width: 18
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-18-1
  architecture: mlp
  settings:
    width: 18
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-18-4
  architecture: mlp
  settings:
    width: 18
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-36-0
  architecture: mlp
  settings:
    width: 36
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-36-1
  architecture: mlp
  settings:
    width: 36
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-36-4
  architecture: mlp
  settings:
    width: 36
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-72-0
  architecture: mlp
  settings:
    width: 72
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-72-1
  architecture: mlp
  settings:
    width: 72
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: mlp-72-4
  architecture: mlp
  settings:
    width: 72
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman-split
    settings:
      draws: 0
  - name: frobenius
    settings:
      draws: 0
  - name: spectral
    settings:
      draws: 0
- name: koopman-18-0
  architecture: koopman
  settings:
    width: 18
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-18-1
  architecture: koopman
  settings:
    width: 18
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-18-4
  architecture: koopman
  settings:
    width: 18
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-36-0
  architecture: koopman
  settings:
    width: 36
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-36-1
  architecture: koopman
  settings:
    width: 36
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-36-4
  architecture: koopman
  settings:
    width: 36
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-72-0
  architecture: koopman
  settings:
    width: 72
  training:
    weight_decay: 0
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-72-1
  architecture: koopman
  settings:
    width: 72
  training:
    weight_decay: 1
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: koopman-72-4
  architecture: koopman
  settings:
    width: 72
  training:
    weight_decay: 4
  bounds:
  - name: holdout
  - name: koopman
    settings:
      draws: 0
- name: deep-16-1e-6
  architecture: deep-vvrkhs
  settings:
    width: 16
    lambda1: 1e-6
    lambda2: 1e-6
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-16-1e-4
  architecture: deep-vvrkhs
  settings:
    width: 16
    lambda1: 1e-4
    lambda2: 1e-4
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-16-1e-2
  architecture: deep-vvrkhs
  settings:
    width: 16
    lambda1: 1e-2
    lambda2: 1e-2
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-32-1e-6
  architecture: deep-vvrkhs
  settings:
    width: 32
    lambda1: 1e-6
    lambda2: 1e-6
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-32-1e-4
  architecture: deep-vvrkhs
  settings:
    width: 32
    lambda1: 1e-4
    lambda2: 1e-4
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-32-1e-2
  architecture: deep-vvrkhs
  settings:
    width: 32
    lambda1: 1e-2
    lambda2: 1e-2
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-64-1e-6
  architecture: deep-vvrkhs
  settings:
    width: 64
    lambda1: 1e-6
    lambda2: 1e-6
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-64-1e-4
  architecture: deep-vvrkhs
  settings:
    width: 64
    lambda1: 1e-4
    lambda2: 1e-4
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: deep-64-1e-2
  architecture: deep-vvrkhs
  settings:
    width: 64
    lambda1: 1e-2
    lambda2: 1e-2
  bounds:
  - name: holdout
  - name: perron-frobenius
    settings:
      draws: 0
- name: sketched-16-1e-4
  architecture: sketched-kernel
  settings:
    size: 16
    ridge: 1e-4
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-16-1e-2
  architecture: sketched-kernel
  settings:
    size: 16
    ridge: 1e-2
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-16-1
  architecture: sketched-kernel
  settings:
    size: 16
    ridge: 1
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-48-1e-4
  architecture: sketched-kernel
  settings:
    size: 48
    ridge: 1e-4
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-48-1e-2
  architecture: sketched-kernel
  settings:
    size: 48
    ridge: 1e-2
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-48-1
  architecture: sketched-kernel
  settings:
    size: 48
    ridge: 1
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-144-1e-4
  architecture: sketched-kernel
  settings:
    size: 144
    ridge: 1e-4
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-144-1e-2
  architecture: sketched-kernel
  settings:
    size: 144
    ridge: 1e-2
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
- name: sketched-144-1
  architecture: sketched-kernel
  settings:
    size: 144
    ridge: 1
  bounds:
  - name: holdout
  - name: sketch
    settings:
      draws: 0
      planted: false
name: bound-ranking
