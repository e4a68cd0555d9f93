# What made the files beside this one, which must never be made again:
#   mnobench run suite.yaml --out results
#   mnobench data export steps.yaml steps.npz   (and shapes.h5, examples.npz, plain.npz)
# band.npy holds the two ends that `band` of the saved plain/mno gave for the test of plain.npz.
datasets:
  - steps.yaml
  - shapes.yaml
  - examples.yaml
  - plain.yaml
  - {name: chosen, card: plain.yaml, choose: spread, test_grids: [16]}
models:
  - {name: persistence, datasets: [steps]}
  - {name: resnet, datasets: [steps], settings: {width: 2, dilations: [1]}, training: {unroll: 2}}
  - {name: unet, datasets: [steps], settings: {width: 2, levels: 2}}
  - {name: transolver, datasets: [shapes], settings: {width: 4, depth: 1, query_depth: 1, slices: 2}}
  - {name: gino, datasets: [shapes], settings: {width: 2, depth: 1, nodes: 4, modes: 2}}
  - {name: mno, datasets: [shapes], settings: {width: 4, components: 4}}
  - {name: in-context, datasets: [examples], settings: {width: 4, depth: 1, heads: 1}}
  - {name: example-regression, datasets: [examples], settings: {width: 4, terms: 4}}
  - {name: mno, datasets: [examples], settings: {width: 4}}
  - {name: pca-net, datasets: [plain], settings: {width: 4}}
  - {name: mlp, datasets: [plain], settings: {depth: 1}, sweep: {width: [2, 4]}}
  - name: mno
    datasets: [plain]
    settings: {width: 4}
    training: {quantise: true}
    bounds: [holdout, holdout-ood, worst-group, tolerance, band, compression]
  - {name: mno, datasets: [chosen], start_from: plain/mno}
training: {steps: 40, checks: 2}
bounds: [holdout]
