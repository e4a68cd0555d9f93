summary: PDEBench's radial dam break on 128 x 128 cells, ten frames in and 91 out, from the original file.
revision: 1
family: file
settings:
  path: 2D_rdb_NA_NA.h5
  url: https://darus.uni-stuttgart.de/api/access/datafile/133021  # 6.2 GB
  md5: 75d838c47aa410694bdc912ea7f22282
  rows: {train: [0, 900], test: [-100, null]}
  validation: 0.02
  # A sample has one random number, the radius, so the test has copies or near copies of training samples.
  independent: false
rollout: {history: 10, horizon: 91}
rank_by: nrmse
published:
  source: Takamoto et al., PDEBench, arXiv 2210.07182; Hao et al., DPOT, arXiv 2403.03542
  note: >-
    They train on 900 trajectories and we on about 880, since the file has no others for validation. PDEBench's metric is
    nrmse, and DPOT's is rel_l2. DPOT-L has 500 M parameters, and is pretrained on this and other data sets.
  metrics:
    nrmse:
      FNO: 0.0044
    rel_l2:
      DPOT-L: 0.0017
      U-Net: 0.0521
