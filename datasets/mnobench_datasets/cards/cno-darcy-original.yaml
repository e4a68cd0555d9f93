summary: CNO's Darcy flow on 64 x 64 nodes, from the original file.
revision: 1
family: file
settings:
  path: Darcy_64x64_IN.h5
  url: https://zenodo.org/records/10406879/files/data.zip  # 2.4 GB, for all of CNO's sets
  md5: 268a51a9c90f4ee01cd0c1495664ec25  # from other projects' download scripts
  u: {key: sample_*/input, axes: sample x y}
  y: {key: sample_*/output, axes: sample x y}
  minimum: min_out
  rows: {train: [0, 256], validation: [256, 384], test: [384, 512]}
  # Three of the test samples are reported to be copies of training samples.
  independent: false
rank_by: scaled_l1
published:
  source: Raonic et al., Convolutional Neural Operators, arXiv 2302.01178
  note: >-
    The split is theirs, and has no hold-out. These are their errors in distribution. They are far below plain
    relative errors where the targets' minimum is far from 0.
  metrics:
    scaled_l1:
      CNO: 0.0038
      ResNet: 0.0042
      U-Net: 0.0054
      FNO: 0.008
      DeepONet: 0.0113
