summary: Geo-FNO's flow through a bent pipe, on a deformed 129 x 129 grid, from the original files.
revision: 1
family: file
settings:
  url: https://drive.google.com/drive/folders/1YBuaoTdOSr_qzaow-G-iwvbUI7fiUzu8
  # The nodes' coordinates are the input, on the grid of their indices. The target is the horizontal velocity.
  u: [{path: Pipe_X.npy, axes: sample x y}, {path: Pipe_Y.npy, axes: sample x y}]
  y: {path: Pipe_Q.npy, axes: sample channel x y, slice: {channel: [0, 1]}}
  rows: {train: [0, 1000], test: [1000, 1200], validation: [1200, 1300], holdout: [1300, null]}
  independent: true
published:
  source: Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus
  note: >-
    Theirs train for 500 epochs on a GPU. Our validation and hold-out are rows that the protocol does not use.
    LinearNO and MoNo test on the file's last 200 samples, so their figures are left out.
  metrics:
    rel_l2:
      Transolver++: 0.0027
      LaMO: 0.0038
      Transolver: 0.0046
      GNOT: 0.0047
      U-Net: 0.0065
      Geo-FNO: 0.0067
      F-FNO: 0.007
      DeepONet: 0.0097
