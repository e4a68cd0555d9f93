summary: CNO's Poisson equation on 64 x 64 nodes, from the original file.
revision: 1
family: file
settings:
  path: PoissonData_64x64_IN.h5
  url: https://zenodo.org/records/10406879/files/data.zip  # 2.4 GB, for all of CNO's sets
  md5: 268a51a9c90f4ee01cd0c1495664ec25  # from other projects' download scripts
  u: {key: Sample_*/input, axes: sample x y}
  y: {key: Sample_*/output, axes: sample x y}
  minimum: min_out
  # The protocol validates on the rows 1024 to 1151. Half of them are held out instead.
  rows: {train: [0, 1024], validation: [1024, 1088], holdout: [1088, 1152], test: [1152, 1408]}
  independent: true
rank_by: scaled_l1
published:
  source: Raonic et al., Convolutional Neural Operators, arXiv 2302.01178
  note: >-
    They validate on 128 samples, of which we hold out half. These are their errors in distribution. They are far
    below plain relative errors where the targets' minimum is far from 0.
  metrics:
    scaled_l1:
      CNO: 0.0021
      ResNet: 0.0043
      U-Net: 0.0071
      FNO: 0.0498
      DeepONet: 0.1292
