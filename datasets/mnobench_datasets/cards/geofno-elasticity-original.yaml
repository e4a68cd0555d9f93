summary: Geo-FNO's stress in a cell with a void, on 972 points, from the original files.
revision: 1
family: file
settings:
  url: https://drive.google.com/drive/folders/1YBuaoTdOSr_qzaow-G-iwvbUI7fiUzu8
  u: {path: Random_UnitCell_XY_10.npy, axes: point channel sample, points: {path: Random_UnitCell_XY_10.npy}}
  y: {path: Random_UnitCell_sigma_10.npy, axes: point sample, points: {path: Random_UnitCell_XY_10.npy}}
  rows: {train: [0, 1000], validation: [1000, 1100], holdout: [1100, -200], test: [-200, null]}
  independent: true
published:
  source: >-
    Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus; LinearNO from arXiv 2511.06294;
    MoNo from arXiv 2608.09764
  note: >-
    Theirs train for 500 epochs on a GPU. Our validation and hold-out are rows that the protocol does not use. Our
    models get only the points, and Geo-FNO also gets a code of the shape.
  metrics:
    rel_l2:
      MoNo: 0.0033
      LinearNO: 0.005
      LaMO: 0.005
      Transolver++: 0.0052
      Transolver: 0.0064
      GNOT: 0.0086
      Geo-FNO: 0.0229
      U-Net: 0.0235
      F-FNO: 0.0263
      DeepONet: 0.0965
