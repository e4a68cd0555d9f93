summary: How accurate are rollouts in 1D to 3D, and what is certified in and out of
  distribution?
seeds:
- 0
datasets:
- name: dynamics
- name: dynamics-chaos
- name: dynamics-2d
  training:
    steps: 500
- name: dynamics-3d
  training:
    steps: 300
    batch: 2
- name: kolmogorov
  training:
    steps: 500
- name: gray-scott
  training:
    steps: 500
models:
- name: persistence
- name: resnet
  datasets:
  - dynamics
  - dynamics-chaos
  - dynamics-2d
  - gray-scott
- name: unet
  datasets:
  - dynamics
  - dynamics-chaos
  - dynamics-2d
  - gray-scott
- name: resnet
  datasets:
  - dynamics-3d
  settings:
    width: 8
    dilations:
    - 1
    - 1
- name: resnet
  datasets:
  - kolmogorov
  settings:
    positions: true
- name: fno
  settings:
    modes: 8
- name: mno
  datasets:
  - dynamics
  - dynamics-chaos
training:
  steps: 1000
bounds:
- name: holdout
- name: holdout-ood
name: rollouts
