summary: The FNO paper's flow at viscosity 1e-3, ten frames in and forty out, from the original file.
revision: 1
family: file
settings:
  path: ns_V1e-3_N5000_T50.mat
  url:
    NavierStokes_V1e-3_N5000_T50.zip: https://drive.google.com/drive/folders/1UnbQh2WWc6knEHbLn-ZaXrKUZhp7pjt-
  y: {key: u, axes: sample x y t}
  grid: {t: {extent: [1, 50]}, x: {periodic: true}, y: {periodic: true}}
  rows: {train: [0, 1000], validation: [1000, 1016], holdout: [1016, 1516], test: [-200, null]}
  independent: true
rollout: {history: 10, horizon: 40}
rank_by: rel_l2
published:
  source: Hao et al., DPOT, arXiv 2403.03542
  note: >-
    Our validation and hold-out are rows that the protocol does not use. Our split is the FNO paper's, and DPOT's may
    differ. DPOT-H has a billion parameters, and is pretrained on this and other data sets.
  metrics:
    rel_l2:
      DPOT-H: 0.00229
      F-FNO: 0.0099
      FNO: 0.0128
      U-Net: 0.0245
