summary: Every shape on its own mesh, told or hidden, and one fit on finer grids.
seeds: [0]
datasets:
  - {name: shape-poisson, test_grids: [33]}
  - shape-elasticity
  - {name: shape-poisson-hidden, n_holdout: 256}
  - {name: shape-elasticity-hidden, n_holdout: 256}
  - {name: heat-burgers, n_test: 256, test_grids: [128, 256]}
models:
  - mean
  - {name: mno, settings: {components: 48}, training: {steps: 4000, batch: 64}}
  - {name: pca-net, settings: {components: 48}, training: {steps: 2000, batch: 64}}
  - {name: transolver, training: {steps: 1500, batch: 16, lr: 5e-3}}
  - {name: gino, datasets: [shape-poisson-hidden], training: {steps: 300, batch: 8, checks: 3}}
  - {name: fno, datasets: [heat-burgers], training: {steps: 1000, batch: 64}}
bounds: [holdout, band]
