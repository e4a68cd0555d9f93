summary: Geo-FNO's forging of a block under a die, on 101 x 31 nodes at 20 times, from the original file.
revision: 1
family: file
settings:
  path: plas_N987_T20.mat
  # An unofficial mirror, with a checksum from other projects' download scripts. The authors have the file in
  # https://drive.google.com/drive/folders/1YBuaoTdOSr_qzaow-G-iwvbUI7fiUzu8
  url: https://huggingface.co/datasets/kmario23/standard-pde-benchmark/resolve/main/plasticity/plas_N987_T20.mat
  sha256: b58681e7777531b34889da46b506d2f18845c5d7b194859394dfd958cf28178f
  u: {key: input, axes: sample x}
  y: {key: output, axes: sample x y t channel}
  grid: {t: {extent: [0, 1]}}
  rows: {train: [0, 900], test: [-80, null]}
  validation: 0.04
  holdout: 0.1
  independent: true
published:
  source: >-
    Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus; LinearNO from arXiv 2511.06294;
    MoNo from arXiv 2608.09764
  note: >-
    Theirs train for 500 epochs on a GPU. They train on 900 samples and we on 774, since the file has too few others
    for validation and hold-out. Our error is one norm over all times. Transolver's script also prints a mean over
    times, and the tables do not say which they quote. Two of the four channels are positions, which lowers every
    relative error.
  metrics:
    rel_l2:
      MoNo: 0.0006
      LaMO: 0.0007
      Transolver++: 0.0011
      LinearNO: 0.0011
      Transolver: 0.0013
      F-FNO: 0.0047
      U-Net: 0.0051
      Geo-FNO: 0.0074
      DeepONet: 0.0135
      GNOT: 0.0336
