summary: The FNO paper's flow at viscosity 1e-5, ten frames in and ten out, from the original file.
revision: 1
family: file
settings:
  path: NavierStokes_V1e-5_N1200_T20.mat
  # An unofficial mirror, with a checksum from other projects' download scripts. The authors have an archive in
  # https://drive.google.com/drive/folders/1UnbQh2WWc6knEHbLn-ZaXrKUZhp7pjt-
  url: https://huggingface.co/datasets/kmario23/standard-pde-benchmark/resolve/main/ns/NavierStokes_V1e-5_N1200_T20.mat
  sha256: b4995d0180ec15f06878e17527fd3e08a8f504bbc059ee025caffad11a9a82c0
  y: {key: u, axes: sample x y t}
  grid: {t: {extent: [1, 20]}, x: {periodic: true}, y: {periodic: true}}
  rows: {train: [0, 1000], test: [-200, null]}
  validation: 0.02
  holdout: 0.1
  independent: true
rollout: {history: 10, horizon: 10}
rank_by: rel_l2
published:
  source: >-
    Tiwari et al., LaMO, arXiv 2505.19105; Transolver++ from thuml/Transolver_plus; LinearNO from arXiv 2511.06294;
    MoNo from arXiv 2608.09764
  note: >-
    Theirs train for 500 epochs on a GPU. They train on 1,000 trajectories and we on 880, since the file has no others
    for validation and hold-out.
  metrics:
    rel_l2:
      LaMO: 0.046
      MoNo: 0.0522
      LinearNO: 0.0699
      Transolver++: 0.0719
      Transolver: 0.0957
      GNOT: 0.138
      FNO: 0.156
      U-Net: 0.198
      F-FNO: 0.232
      DeepONet: 0.297
