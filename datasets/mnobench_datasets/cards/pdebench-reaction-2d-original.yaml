summary: PDEBench's diffusion and reaction on 128 x 128 cells, ten frames in and 91 out, from the original file.
revision: 1
family: file
settings:
  path: 2D_diff-react_NA_NA.h5
  url: https://darus.uni-stuttgart.de/api/access/datafile/133017  # 13 GB
  md5: b8d0b86064193195ddc30c33be5dc949
  rows: {train: [0, 900], test: [-100, null]}
  validation: 0.02
  holdout: 0.1
  independent: true
rollout: {history: 10, horizon: 91}
rank_by: nrmse
published:
  source: Takamoto et al., PDEBench, arXiv 2210.07182; Hao et al., DPOT, arXiv 2403.03542
  note: >-
    They train on 900 trajectories and we on 792, since the file has no others for validation and hold-out. DPOT's
    table has 0.0074 for its pretrained model and 0.0192 for OFormer, but by one norm for each channel over a whole
    rollout, which we do not compute.
  metrics:
    nrmse:
      FNO: 0.12
