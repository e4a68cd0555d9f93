# What made the files beside this one, which must never be made again:
#   mnobench run suite.yaml --out results
#   mnobench data export burgers.yaml burgers.npz   (and burgers.h5)
datasets: [burgers.yaml]
models:
  - mean
  - {name: mno, settings: &small {width: 4}}
  - {name: separable, settings: *small}
  - {name: deeponet, settings: *small}
  - {name: deeponet-blind, settings: *small}
  - {name: mionet, settings: *small}
  - {name: prose, settings: *small}
  - {name: koopman, settings: *small}
  - {name: mlp, settings: *small}
  - {name: fno, settings: *small}
  - kernel
  - {name: sketched-kernel, settings: {size: 8}}
  - {name: deep-vvrkhs, settings: {width: 8, hidden: 4}}
training: {steps: 100, checks: 2}
bounds: [holdout, covering]
