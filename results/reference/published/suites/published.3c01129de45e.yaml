summary: Do we match the errors that the MNO papers publish, on their five PDEs and
  at their sizes?
seeds:
- 0
datasets:
- name: conservation-published
- name: reaction-advection-published
- name: klein-gordon-published
- name: variable-diffusion-published
- name: variable-wave-published
models:
- name: mno
  settings:
    width: 96
- name: deeponet
  settings:
    width: 96
- name: mionet
  settings:
    width: 96
- name: deeponet-blind
  settings:
    width: 96
- name: kernel
- name: kernel-matern32
  architecture: kernel
  bounds: []
  datasets:
  - conservation-published
  - reaction-advection-published
  - klein-gordon-published
  - variable-diffusion-published
  settings:
    standardise: false
    ridge: 1e-10
    alpha_kernel: matern52
    alpha_length: 1
    u_kernel: matern32
    u_length: 100
- name: kernel-matern52
  architecture: kernel
  bounds: []
  datasets:
  - conservation-published
  - reaction-advection-published
  - klein-gordon-published
  - variable-diffusion-published
  settings:
    standardise: false
    ridge: 1e-10
    alpha_kernel: matern52
    alpha_length: 1
    u_kernel: matern52
    u_length: 100
- name: kernel-matern32
  architecture: kernel
  bounds: []
  datasets:
  - variable-wave-published
  settings:
    standardise: false
    ridge: 1e-10
    alpha_kernel: matern52
    alpha_length: 1
    u_kernel: matern32
    u_length: 1000
- name: kernel-matern52
  architecture: kernel
  bounds: []
  datasets:
  - variable-wave-published
  settings:
    standardise: false
    ridge: 1e-10
    alpha_kernel: matern52
    alpha_length: 1
    u_kernel: matern52
    u_length: 1000
training:
  steps: 3000
bounds:
- name: holdout
- name: covering
name: published
