# What made the files beside this one, which must never be made again:
#   mnobench run suite.yaml --out results
#   mnobench data export plain.yaml plain.npz   (and square.npz, runs.h5)
# answers.npz holds what `band` and `familiar` gave for the test of plain.npz, and for `designs`.
summary: One cell of each kind that format 2 has added.
datasets:
  - plain.yaml
  - square.yaml
  - runs.yaml
  - {name: noisy, card: plain.yaml, test_noise: [0.05], test_grids: [16]}
  - {name: designs, family: table, folds: 3, settings: {path: designs.csv, outputs: [stress], missing: drop, independent: true}}
models:
  - {name: mno, datasets: [plain, noisy], settings: {width: 4}, bounds: [holdout, band]}
  - {name: ensemble, datasets: [plain], settings: {member: {name: mlp, settings: {width: 4}}, count: 2}}
  - {name: transformed, datasets: [plain], settings: {member: {name: pca-net, settings: {width: 4}}}}
  - {name: solver, datasets: [plain], settings: {coarsen: 2}}
  - {name: multigrid, datasets: [square], settings: {width: 4}}
  - {name: ffno, datasets: [square], settings: {width: 4}, training: {augment: true}}
  - {name: linear-no, datasets: [square], settings: {width: 4, depth: 1}}
  - {name: transolver, datasets: [runs], settings: {width: 4, depth: 1, slices: 2}}
  - {name: gp, datasets: [designs], bounds: [band]}
metrics: [residual]
training: {steps: 40, checks: 2}
bounds: [holdout]
