summary: Kernel machines on enough operators for the bounds of [MDNP] to say something.
seeds: [0]
datasets:
  - name: heat-small
    family: heat-burgers
    settings:
      burgers_share: 0
      nu: [0.01, 0.04]
      ood_nu: null
      inputs: {modes: 2}
      sensors: 8
      nodes: 8
    n_alpha: 131072
    n_u: 1
models:
  - name: sketched-huber
    architecture: sketched-kernel
    datasets: [heat-small]
    bounds: [holdout, sketch, perron-frobenius]
    settings:
      loss: huber
      size: 96
      alpha_kernel: gaussian
      alpha_length: 4
      u_kernel: linear
      u_length: 2
      ridge: 10
      M: estimated
  - name: deep-frozen
    architecture: deep-vvrkhs
    datasets: [heat-small]
    bounds: [holdout, perron-frobenius]
    settings: {inner_share: 0.125, hidden: 8, lambda1: 1e-4, lambda2: 3e-3, refine: smaller}
