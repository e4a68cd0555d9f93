summary: Which architecture is best on the field's four standard problems, in 30 seconds
  each?
datasets:
- name: fno-burgers
- name: fno-darcy
- name: fno-navier-stokes
- name: dehoop-helmholtz
models:
- name: mean
- name: persistence
  datasets:
  - fno-navier-stokes
- name: multigrid
- name: resnet
- name: unet
- name: fno
- name: ffno
- name: gino
- name: transolver
- name: linear-no
- name: mno
- name: separable
- name: deeponet
- name: mionet
- name: prose
- name: koopman
- name: mlp
- name: pca-net
- name: kernel
- name: sketched-kernel
- name: deep-vvrkhs
training:
  seconds: 30
bounds:
- name: holdout
name: standard
