summary: The Helmholtz problem of de Hoop et al. on 101 x 101 nodes, from the original files.
revision: 1
family: file
settings:
  url: https://data.caltech.edu/records/20091
  u: {path: Helmholtz_inputs.npy, axes: x y sample}
  y: {path: Helmholtz_outputs.npy, axes: x y sample}
  slice: {sample: [0, 10000]}  # of 40,000
  # A run with n training pairs tests on the next n.
  rows: {train: [0, 4000], test: [4000, 8000], validation: [8000, 8200], holdout: [8200, null]}
  independent: true
published:
  source: >-
    de Hoop, Huang, Qian and Stuart, arXiv 2203.13181; the kernel from Batlle et al., arXiv 2304.13202; MgNO from He,
    Liu and Xu, arXiv 2310.19809
  note: >-
    MgNO trains on 4,000 pairs, as we do. The others train on 20,000 and test on the other 20,000. Our validation and
    hold-out are rows that the protocol does not use.
  metrics:
    rel_l2:
      MgNO: 0.0071
      Kernel: 0.0106
      FNO: 0.0186
      PCA-Net: 0.0213
      DeepONet: 0.0588
