summary: The FNO paper's Burgers equation on 128 points, from the original file.
revision: 1
family: file
settings:
  path: burgers_data_R10.mat
  url:
    Burgers_R10.zip: https://drive.usercontent.google.com/download?id=16a8od4vidbiNR3WtaBPCSZ0T3moxjhYe&export=download&confirm=t
  sha256:  # from other projects' download scripts
    Burgers_R10.zip: 9cbbe5070556c777b1ba3bacd49da5c36ea8ed138ba51b6ee76a24b971066ecd
  u: {key: a, axes: sample x}
  y: {key: u, axes: sample x}
  grid: {x: {extent: [0, 6.283185307179586], periodic: true}}
  stride: {x: 64}
  rows: {train: [0, 1000], validation: [1000, 1100], holdout: [1100, -200], test: [-200, null]}
  independent: true
published:
  source: Lu et al., arXiv 2111.05512; Batlle et al., arXiv 2304.13202; Cao, arXiv 2105.14995
  note: >-
    Our validation and hold-out are rows that the protocol does not use. The Galerkin transformer's figure is from its
    repository, for 500 epochs on a finer grid, with 1,024 training and 100 test samples.
  metrics:
    rel_l2:
      Galerkin transformer: 0.0007
      FNO: 0.0193
      DeepONet: 0.0215
      Kernel: 0.0216
