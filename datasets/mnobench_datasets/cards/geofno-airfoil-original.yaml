summary: Geo-FNO's transonic flow past an airfoil, on a deformed 221 x 51 grid, from the original files.
revision: 1
family: file
settings:
  url: https://drive.google.com/drive/folders/1YBuaoTdOSr_qzaow-G-iwvbUI7fiUzu8
  # The nodes' coordinates are the input, on the grid of their indices. The target is the Mach number.
  u: [{path: NACA_Cylinder_X.npy, axes: sample x y}, {path: NACA_Cylinder_Y.npy, axes: sample x y}]
  y: {path: NACA_Cylinder_Q.npy, axes: sample channel x y, slice: {channel: [4, 5]}}
  rows: {train: [0, 1000], test: [1000, 1200], validation: [1200, 1300], holdout: [1300, null]}
  independent: true
published:
  source: >-
    Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus; LinearNO from arXiv 2511.06294;
    MoNo from arXiv 2608.09764
  note: >-
    Theirs train for 500 epochs on a GPU. Our validation and hold-out are rows that the protocol does not use.
  metrics:
    rel_l2:
      LaMO: 0.0041
      Transolver++: 0.0048
      MoNo: 0.0048
      LinearNO: 0.0049
      Transolver: 0.0053
      GNOT: 0.0076
      F-FNO: 0.0078
      U-Net: 0.0079
      Geo-FNO: 0.0138
      DeepONet: 0.0385
