summary: Which of the squared, Huber and quantile losses withstands outliers, for
  three sizes of sketch?
seeds:
- 0
- 1
- 2
datasets:
- name: heat-burgers
  settings:
    sensors: 32
    nodes: 32
    ood_nu: null
  n_alpha: 256
  n_u: 4
  noise: 0.02
  outliers:
  - 0
  - 0.1
  outlier_size: 2
  n_validation: 64
  n_test: 512
models:
- name: squared-16
  architecture: sketched-kernel
  settings:
    loss: squared
    size: 16
- name: squared-64
  architecture: sketched-kernel
  settings:
    loss: squared
    size: 64
- name: squared-256
  architecture: sketched-kernel
  settings:
    loss: squared
    size: 256
- name: huber-16
  architecture: sketched-kernel
  settings:
    loss: huber
    size: 16
- name: huber-64
  architecture: sketched-kernel
  settings:
    loss: huber
    size: 64
- name: huber-256
  architecture: sketched-kernel
  settings:
    loss: huber
    size: 256
- name: pinball-16
  architecture: sketched-kernel
  settings:
    loss: pinball
    size: 16
- name: pinball-64
  architecture: sketched-kernel
  settings:
    loss: pinball
    size: 64
- name: pinball-256
  architecture: sketched-kernel
  settings:
    loss: pinball
    size: 256
- name: exact
  architecture: kernel
bounds: []
name: robust
