summary: Do we match the errors that the MNO papers publish, on their five PDEs and at their sizes?
seeds: [0]
datasets:
  - conservation-published
  - reaction-advection-published
  - klein-gordon-published
  - variable-diffusion-published
  - variable-wave-published
models:
  - {name: mno, settings: &size {width: 96}}
  - {name: deeponet, settings: *size}
  - {name: mionet, settings: *size}
  - {name: deeponet-blind, settings: *size}
  - kernel
  # The papers' kernel baseline, as a check on our generators. Its Matern kernel on u is tried with
  # smoothness 3/2 and 5/2.
  - name: kernel-matern32
    architecture: kernel
    bounds: []
    datasets: &four
      - conservation-published
      - reaction-advection-published
      - klein-gordon-published
      - variable-diffusion-published
    settings: &printed
      {standardise: false, ridge: 1e-10, alpha_kernel: matern52, alpha_length: 1,
       u_kernel: matern32, u_length: 100}
  - name: kernel-matern52
    architecture: kernel
    bounds: []
    datasets: *four
    settings: {<<: *printed, u_kernel: matern52}
  - name: kernel-matern32
    architecture: kernel
    bounds: []
    datasets: [variable-wave-published]
    settings: {<<: *printed, u_length: 1000}
  - name: kernel-matern52
    architecture: kernel
    bounds: []
    datasets: [variable-wave-published]
    settings: {<<: *printed, u_kernel: matern52, u_length: 1000}
training: {steps: 3000}
bounds: [holdout, covering]
